//! A limit on the bytes that one player is sent.

use std::time::Duration;

use crate::class::Class;

const SECOND: Duration = Duration::from_secs(1);

/// The more a class matters, the further it may run ahead of the rate.
#[derive(Default)]
pub struct ByteBudget {
    paid_at: Duration,
}

impl ByteBudget {
    pub fn spend(&mut self, now: Duration, bytes_per_second: u32, class: Class, bytes: usize) -> bool {
        let credit = match class {
            Class::Droppable => SECOND / 4,
            Class::Normal => SECOND / 2,
            Class::Critical => SECOND * 2,
        };
        let allowed = self.paid_at <= now + credit;
        if allowed {
            self.paid_at = self.paid_at.max(now) + SECOND * bytes as u32 / bytes_per_second;
        }
        allowed
    }
}
