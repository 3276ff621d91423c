//! The token's packet budget, over a sliding second.

use super::config::RATE_LIMIT_RANGE;
use super::edge_cap::EdgeCap;

const SECOND_US: u64 = 1_000_000;
/// An excess is thinned to one packet in so much of the limit's interval. The rest is room for jitter on the way.
const THINNED_INTERVAL_PERCENT: u64 = 103;
/// A tick's packets may run so far ahead of that pace.
const THINNED_BURST_US: u64 = 100_000;

const JITTER_US: u64 = 30_000;

const GAMELIFT_LIMIT: u32 = 100;

/// By default relaykit's gateway states this limit, but passes so many only while the player has savings.
const OWN_LIMIT: u32 = 8_000;
/// It adds one packet to them this often, and more for each of the server's.
const SAVING_INTERVAL_US: u64 = 2_000;
const SAVED_PER_REPLY: u64 = 2;
const MOST_SAVED: u64 = 4_096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limit {
    None,
    PerSecond(u32),
    /// That of relaykit's gateway, unless its operator has set another.
    OwnDefault,
}

impl Limit {
    /// `configured` is the config's `rate_limit`, and `stated` that of the details or the gateway.
    pub fn choose(configured: Option<u32>, stated: Option<u32>, has_own_relays: bool) -> Self {
        match (configured, stated) {
            (None, _) => Self::None,
            (Some(0), None | Some(OWN_LIMIT)) if has_own_relays => Self::OwnDefault,
            (Some(0), _) => Self::PerSecond(stated.unwrap_or(GAMELIFT_LIMIT).min(*RATE_LIMIT_RANGE.end())),
            (Some(limit), _) => Self::PerSecond(limit),
        }
    }
}

/// One slot for each packet that a second may hold.
pub(super) struct RateWindow {
    chosen: Limit,
    /// When the savings are full again, where there are any.
    saved_at_us: Option<u64>,
    /// When each slot is free again: a ring, in order from `oldest`. Empty when there is no limit.
    free_at_us: Vec<u64>,
    oldest: usize,
    /// Packets are paced for a second after each one that was left out.
    paced_until_us: u64,
    next_turn_us: u64,
    edge: Option<EdgeCap>,
}

impl RateWindow {
    pub fn new() -> Self {
        let (saved_at_us, free_at_us, oldest, paced_until_us, next_turn_us, edge) = Default::default();
        Self { chosen: Limit::None, saved_at_us, free_at_us, oldest, paced_until_us, next_turn_us, edge }
    }

    /// 0 is none.
    pub fn set_edge_cap(&mut self, bytes_per_second: u32) {
        self.edge.get_or_insert_default().bytes_per_second = bytes_per_second;
        self.edge.take_if(|_| bytes_per_second == 0);
    }

    /// Returns how many of the last second's packets are past the new limit. After the first limit, none up to our
    /// gateway's allocates, since that tells its limit in a packet.
    pub fn set_limit(&mut self, now_us: u64, limit: Limit, has_own_relays: bool) -> usize {
        if std::mem::replace(&mut self.chosen, limit) == limit {
            return 0;
        }
        let (slots, saved_at_us) = match limit {
            Limit::None => (0, None),
            Limit::PerSecond(limit) => (limit as usize, None),
            Limit::OwnDefault => (OWN_LIMIT as usize, Some(0)),
        };
        // The newest come first while the ring changes its length.
        self.free_at_us.rotate_left(self.oldest);
        self.free_at_us.reverse();
        let excess = self.free_at_us.partition_point(|&at_us| at_us > now_us).saturating_sub(slots);
        let room = if has_own_relays { OWN_LIMIT as usize } else { 0 };
        self.free_at_us.reserve_exact(room.saturating_sub(self.free_at_us.len()));
        self.free_at_us.resize(slots, 0);
        self.free_at_us.reverse();
        (self.saved_at_us, self.oldest, self.paced_until_us) = (saved_at_us, 0, 0);
        if slots > 0 { excess } else { 0 }
    }

    /// For the next match, which relaykit's gateway charges to the same second if it is on the same server.
    pub fn into_last_second(self) -> Self {
        Self { free_at_us: self.free_at_us, oldest: self.oldest, ..Self::new() }
    }

    /// Takes note of a packet from the game server.
    #[inline]
    pub fn earn(&mut self) {
        if let Some(edge) = &mut self.edge {
            edge.earn();
        }
        if let Some(saved_at_us) = &mut self.saved_at_us {
            *saved_at_us = saved_at_us.saturating_sub(SAVED_PER_REPLY * SAVING_INTERVAL_US);
        }
    }

    /// Takes the savings that the gateway has told, which are a debt if negative.
    pub fn cap_savings(&mut self, now_us: u64, packets: i32) {
        let spent = MOST_SAVED.saturating_add_signed(-i64::from(packets));
        self.saved_at_us = self.saved_at_us.map(|at_us| at_us.max(now_us + spent * SAVING_INTERVAL_US));
    }

    /// Counts packets that will go at this interval, from now on.
    #[cfg(feature = "native")]
    pub fn book(&mut self, now_us: u64, packets: u32, interval_us: u64) {
        let slots = self.free_at_us.len();
        for place in (0..u64::from(packets)).filter(|_| slots > 0) {
            self.free_at_us[self.oldest] = now_us + place * interval_us + SECOND_US;
            self.oldest = (self.oldest + 1) % slots;
        }
    }

    pub fn limit(&self) -> Option<u32> {
        Some(self.free_at_us.len() as u32).filter(|&limit| limit > 0)
    }

    /// Counts a packet, or returns false if it is past the limit.
    #[inline]
    pub fn admit(&mut self, now_us: u64, len: usize) -> bool {
        let Some(slot) = self.free_at_us.get_mut(self.oldest) else { return true };
        if *slot > now_us || self.edge.as_mut().is_some_and(|edge| !edge.admit(now_us, len)) {
            return false;
        }
        if let Some(saved_at_us) = &mut self.saved_at_us {
            if savings(*saved_at_us, now_us) == 0 {
                return false;
            }
            *saved_at_us = now_us.max(*saved_at_us) + SAVING_INTERVAL_US;
        }
        *slot = now_us + SECOND_US;
        self.oldest = if self.oldest + 1 == self.free_at_us.len() { 0 } else { self.oldest + 1 };
        true
    }

    /// Whether to leave a packet out. The limit alone would pass each second's first packets and then none.
    #[inline]
    pub fn thins(&mut self, now_us: u64) -> bool {
        let Some(&free_at_us) = self.free_at_us.get(self.oldest) else { return false };
        self.saved_at_us.is_some_and(|saved_at_us| savings(saved_at_us, now_us) == 0)
            || self.edge.as_ref().is_some_and(|edge| edge.is_shut(now_us))
            || ((free_at_us > now_us || now_us < self.paced_until_us) && self.paces(now_us, free_at_us))
    }

    #[inline(never)]
    fn paces(&mut self, now_us: u64, free_at_us: u64) -> bool {
        let interval_us = SECOND_US * THINNED_INTERVAL_PERCENT / 100 / self.free_at_us.len() as u64;
        if free_at_us > now_us {
            self.next_turn_us = free_at_us;
        } else if now_us >= self.next_turn_us {
            self.next_turn_us = self.next_turn_us.max(now_us.saturating_sub(THINNED_BURST_US)) + interval_us;
            return false;
        }
        // If the second is far from full, the game's ticks are only larger than a burst, and pacing must end.
        if self.share_free_at_us(4) > now_us {
            self.paced_until_us = now_us + SECOND_US;
        }
        true
    }

    /// How many more packets of this length fit. On relaykit's relays they fit even if they come early by some jitter.
    pub fn remaining(&self, now_us: u64, len: usize, has_own_relays: bool) -> Option<u32> {
        let early_us = now_us.saturating_sub(if has_own_relays { JITTER_US } else { 0 });
        let (newer, older) = self.free_at_us.split_at(self.oldest);
        let free = |slots: &[u64]| slots.partition_point(|&free_at_us| free_at_us <= early_us) as u32;
        let saved = self.saved_at_us.map_or(u32::MAX, |saved_at_us| savings(saved_at_us, now_us) as u32);
        let capped = self.edge.as_ref().map_or(u32::MAX, |edge| edge.remaining(now_us, len));
        self.limit().map(|_| saved.min(capped).min(free(older) + free(newer)))
    }

    /// From when the library may add a packet of its own. The last tenth of the budget is the game's.
    pub fn spare_at_us(&self) -> u64 {
        self.share_free_at_us(10)
    }

    /// From when more than one slot in so many is free.
    fn share_free_at_us(&self, one_in: usize) -> u64 {
        match self.free_at_us.len() {
            0 => 0,
            limit => self.free_at_us[(self.oldest + limit / one_in) % limit],
        }
    }
}

#[inline]
fn savings(saved_at_us: u64, now_us: u64) -> u64 {
    MOST_SAVED.saturating_sub(saved_at_us.saturating_sub(now_us).div_ceil(SAVING_INTERVAL_US))
}
