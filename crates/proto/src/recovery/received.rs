//! The packets that have come from the other end, and when to acknowledge them.

use super::Window;
use crate::timers::NEVER;
use crate::wire::Acks;

/// 1,024 packet numbers, and the word that is being filled.
const WINDOW_WORDS: usize = 17;

pub struct Received {
    seen: Window<WINDOW_WORDS>,
    /// For the next packet to carry.
    pub acks: Acks,
    pub ack_due_us: u64,
}

impl Default for Received {
    fn default() -> Self {
        Self { seen: Window::default(), acks: Acks::default(), ack_due_us: NEVER }
    }
}

impl Received {
    /// Records a packet's number. Returns false for a replay.
    #[inline]
    pub fn insert(&mut self, number: u32) -> bool {
        self.seen.insert(number)
    }

    /// Adds a packet to the acknowledgements, which must go out by `due_us`.
    #[inline]
    pub fn acknowledge(&mut self, number: u32, due_us: u64) {
        self.acks.insert(number);
        self.ack_due_us = self.ack_due_us.min(due_us);
    }

    /// Records that the acknowledgements have gone out on the path in use.
    #[inline]
    pub fn acks_sent(&mut self) {
        self.ack_due_us = NEVER;
    }
}
