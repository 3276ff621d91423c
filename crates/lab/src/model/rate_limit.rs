use std::collections::VecDeque;

use crate::SECOND;

const GAMELIFT_LIMIT: usize = 100;

/// GameLift's limit on a token's packets in any one second.
#[derive(Default)]
pub(super) struct RateLimit {
    /// When those of the last second passed.
    passed_us: VecDeque<u64>,
}

impl RateLimit {
    pub fn admit(&mut self, now_us: u64) -> bool {
        while self.passed_us.front().is_some_and(|passed| passed + SECOND <= now_us) {
            self.passed_us.pop_front();
        }
        let has_room = self.passed_us.len() < GAMELIFT_LIMIT;
        if has_room {
            self.passed_us.push_back(now_us);
        }
        has_room
    }
}
