use std::collections::VecDeque;

use crate::SECOND;

pub(super) const GAMELIFT_LIMIT: usize = 100;
/// The most that relaykit's own gateway passes by default. The lab does not model how that is earned.
pub(crate) const OWN_LIMIT: usize = 8_000;

/// Lets so many packets through in any one second.
#[derive(Default)]
pub(super) struct RateLimit {
    /// When those of the last second passed.
    passed_us: VecDeque<u64>,
}

impl RateLimit {
    pub fn admit(&mut self, now_us: u64, limit: usize) -> bool {
        while self.passed_us.front().is_some_and(|passed| passed + SECOND <= now_us) {
            self.passed_us.pop_front();
        }
        let has_room = self.passed_us.len() < limit;
        if has_room {
            self.passed_us.push_back(now_us);
        }
        has_room
    }
}
