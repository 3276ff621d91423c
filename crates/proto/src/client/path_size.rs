//! Finds out whether the path in use carries large datagrams, while the game has packets that would gain by them.

use std::ops::RangeInclusive;

use crate::timers::{LARGE_LIFETIME_US, NEVER, SIZE_PROBE_INTERVAL_US};
use crate::wire::{Acks, DOWN_OVERHEAD, LARGE_DATAGRAM};

/// The lengths that need a large datagram in one direction or the other, and fit it.
const GAINING: RangeInclusive<usize> = 1_100..=LARGE_DATAGRAM - DOWN_OVERHEAD;
/// A probe costs about as much as splitting so many packets.
const PACKETS_PER_PROBE: u32 = 16;
const MAX_DOUBLINGS: u32 = 6;

/// A new path starts with a new one.
#[derive(Default)]
pub struct PathSize {
    /// Since the last probe.
    gaining_packets: u32,
    next_probe_us: u64,
    /// The latest probe's packet, and how many in a row have had no answer.
    probe: u32,
    unanswered: u32,
    large_until_us: u64,
}

impl PathSize {
    #[inline]
    pub fn is_large(&self, now_us: u64) -> bool {
        now_us < self.large_until_us
    }

    /// Takes the length of one of the game's packets, in either direction.
    #[inline]
    pub fn note(&mut self, len: usize) {
        self.gaining_packets = self.gaining_packets.saturating_add(GAINING.contains(&len).into());
    }

    #[inline]
    pub fn due_us(&self) -> u64 {
        if self.gaining_packets >= PACKETS_PER_PROBE { self.next_probe_us } else { NEVER }
    }

    pub fn probed(&mut self, now_us: u64, packet: u32) {
        self.next_probe_us = now_us + (SIZE_PROBE_INTERVAL_US << self.unanswered.min(MAX_DOUBLINGS));
        (self.gaining_packets, self.probe, self.unanswered) = (0, packet, self.unanswered.saturating_add(1));
    }

    /// Takes the acknowledgements in a large answer that came by the path in use.
    pub fn answered(&mut self, now_us: u64, acks: Acks) {
        if self.unanswered > 0 && acks.contains(self.probe) {
            (self.unanswered, self.large_until_us) = (0, now_us + LARGE_LIFETIME_US);
            self.next_probe_us = self.next_probe_us.min(now_us + SIZE_PROBE_INTERVAL_US);
        }
    }
}
