//! The times when the game does not read its socket, as during a level load. Answers then wait there, so silence is no
//! sign of a fault. The client only keeps its session alive, and the egress sends as a direct path would.

use super::Client;
use crate::timers::PAUSED_PROBE_INTERVAL_US;

#[derive(Clone, Copy)]
pub struct Pause {
    since_us: u64,
    pub probe_at_us: u64,
    probes: usize,
}

impl Pause {
    /// The relay in use and the others take turns, so that one dead relay does not end the session.
    pub fn next_to_probe(&mut self, now_us: u64, primary: usize, relays: usize) -> Option<usize> {
        (now_us >= self.probe_at_us).then(|| {
            (self.probe_at_us, self.probes) = (now_us + PAUSED_PROBE_INTERVAL_US, self.probes + 1);
            if self.probes % 2 == 1 { primary } else { (primary + self.probes / 2) % relays }
        })
    }
}

impl<A: Copy + Eq> Client<A> {
    /// Reports that the game has read nothing since then.
    pub fn pause(&mut self, since_us: u64) {
        self.pause.get_or_insert(Pause { since_us, probe_at_us: 0, probes: 0 });
    }

    /// Reports that the game is about to read again.
    pub fn resume(&mut self, now_us: u64) {
        if let Some(Pause { since_us, .. }) = self.pause.take() {
            self.heard_us = now_us.min(self.heard_us + now_us.saturating_sub(since_us));
            self.relays.forget_unanswered(now_us);
        }
    }
}
