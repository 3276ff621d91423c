//! The token's packet budget, over a sliding second.

const SECOND_US: u64 = 1_000_000;
/// An excess is thinned to one packet in so much of the limit's interval. The rest is room for jitter on the way.
const THINNED_INTERVAL_PERCENT: u64 = 103;
/// A tick's packets may run so far ahead of that pace.
const THINNED_BURST_US: u64 = 100_000;

/// One slot for each packet that a second may hold.
pub(super) struct RateWindow {
    /// When each slot is free again: a ring, in order from `oldest`. Empty when there is no limit.
    free_at_us: Box<[u64]>,
    oldest: usize,
    /// Packets are paced for a second after each one that was left out.
    paced_until_us: u64,
    next_turn_us: u64,
}

impl RateWindow {
    pub fn new(limit: Option<u32>) -> Self {
        let free_at_us = vec![0; limit.unwrap_or(0) as usize].into();
        Self { free_at_us, oldest: 0, paced_until_us: 0, next_turn_us: 0 }
    }

    pub fn limit(&self) -> Option<u32> {
        Some(self.free_at_us.len() as u32).filter(|&limit| limit > 0)
    }

    /// Counts a packet, or returns false if it is past the limit.
    #[inline]
    pub fn admit(&mut self, now_us: u64) -> bool {
        let Some(slot) = self.free_at_us.get_mut(self.oldest) else { return true };
        if *slot > now_us {
            return false;
        }
        *slot = now_us + SECOND_US;
        self.oldest = if self.oldest + 1 == self.free_at_us.len() { 0 } else { self.oldest + 1 };
        true
    }

    /// Whether to leave a packet out. The limit alone would pass each second's first packets and then none.
    #[inline(never)]
    pub fn thins(&mut self, now_us: u64) -> bool {
        let Some(&free_at_us) = self.free_at_us.get(self.oldest) else { return false };
        let interval_us = SECOND_US * THINNED_INTERVAL_PERCENT / 100 / self.free_at_us.len() as u64;
        if free_at_us > now_us {
            self.next_turn_us = free_at_us;
        } else if now_us >= self.paced_until_us {
            return false;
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

    pub fn remaining(&self, now_us: u64) -> Option<u32> {
        let (newer, older) = self.free_at_us.split_at(self.oldest);
        let free = |slots: &[u64]| slots.partition_point(|&free_at_us| free_at_us <= now_us) as u32;
        self.limit().map(|_| free(older) + free(newer))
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
