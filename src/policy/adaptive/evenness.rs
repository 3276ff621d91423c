//! Whether relays can take turns without reordering packets.
//!
//! A server sends on a steady beat. If its replies keep that beat whichever relay brings them, the relays are equally
//! fast, and no tick holds a second packet that could overtake the first.

use crate::MAX_ENDPOINTS;
use crate::policy::EndpointSet;

/// How far off the beat a reply may be.
const TOLERANCE_US: u64 = 4_200;
/// Packets that are closer together than this could swap places within the tolerance. 128 Hz is just above it.
const SHORTEST_GAP_US: u64 = 7_000;
/// How long such a pair of the game's packets rules turns out.
const HOLD_US: u64 = 2_000_000;
/// The beat must go on by one relay alone. Two unequal ones can spread a tick's packets so that they look like one.
const BEATS_ALONE: u32 = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Evenness {
    relays: u32,
    interval_us: u64,
    last_reply_us: u64,
    last_relay: usize,
    /// The relays that have taken over from another on the beat, and how often that has happened.
    proven: EndpointSet,
    handovers: u32,
    handovers_needed: u32,
    beats_alone: u32,
    held_until_us: u64,
}

impl Evenness {
    pub fn new(relays: usize) -> Self {
        let relays = relays.min(MAX_ENDPOINTS) as u32;
        Self { relays, handovers_needed: relays, ..Self::default() }
    }

    /// Turns had to stop, so more replies are needed before they start again. Otherwise a borderline network would never settle.
    pub fn raise_the_bar(&mut self) {
        self.handovers_needed = self.handovers_needed.saturating_mul(4);
        self.forget_proof();
    }

    fn forget_proof(&mut self) {
        (self.proven, self.handovers) = (EndpointSet::default(), 0);
    }

    /// Takes the pause before one of the game's ticks, and returns whether it is long enough for turns.
    #[inline]
    pub fn tick(&mut self, now_us: u64, gap_us: u64) -> bool {
        if now_us == self.last_reply_us {
            // The game hands in frame times, which show the beat of its frames and not that of the replies.
            self.forget_proof();
        }
        if gap_us < SHORTEST_GAP_US && gap_us < now_us {
            self.held_until_us = now_us + HOLD_US;
        }
        gap_us >= SHORTEST_GAP_US
    }

    /// Takes a reply during turns. A lost one leaves the others on the beat.
    #[inline]
    pub fn is_on_beat(&mut self, now_us: u64) -> bool {
        self.beats_until(now_us).is_some()
    }

    /// Takes a reply outside turns. Returns the replies' interval once every relay has kept the beat.
    #[inline]
    pub fn prove(&mut self, now_us: u64, relay: usize, last_send_us: u64) -> Option<u64> {
        let is_handover = std::mem::replace(&mut self.last_relay, relay) != relay;
        let Some(beats) = self.beats_until(now_us) else {
            self.forget_proof();
            return None;
        };
        let counts = beats == 1 && now_us != last_send_us && now_us >= self.held_until_us;
        self.beats_alone = if counts && !is_handover { self.beats_alone.saturating_add(1) } else { 0 };
        if counts && is_handover {
            self.proven.insert(relay);
            self.handovers = self.handovers.saturating_add(1);
        }
        let is_proven = self.handovers >= self.handovers_needed && self.proven.len() == self.relays;
        (is_proven && self.beats_alone >= BEATS_ALONE).then_some(self.interval_us)
    }

    /// How many beats lie between the last reply and this one. One that is off the beat starts a new beat.
    #[inline]
    fn beats_until(&mut self, now_us: u64) -> Option<u64> {
        let gap_us = now_us - std::mem::replace(&mut self.last_reply_us, now_us);
        if gap_us.abs_diff(self.interval_us) <= TOLERANCE_US && gap_us >= SHORTEST_GAP_US {
            self.interval_us = self.interval_us - self.interval_us / 8 + gap_us / 8;
            return Some(1);
        }
        let beats =
            (self.interval_us >= SHORTEST_GAP_US).then(|| (gap_us + self.interval_us / 2) / self.interval_us);
        // The interval's own error adds up over the beats.
        let is_on_beat = |&beats: &u64| {
            beats > 1 && gap_us.abs_diff(beats * self.interval_us) <= TOLERANCE_US + beats * TOLERANCE_US / 16
        };
        let beats = beats.filter(is_on_beat);
        if beats.is_none() {
            self.interval_us = gap_us;
        }
        beats
    }
}
