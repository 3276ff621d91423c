//! This backend's copy of the queue's bans. It answers while Redis is down, and puts back what Redis has lost.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tracing::warn;

use crate::queue::{Ban, Cursor, ORDERS_PER_PAGE, Order, Queue, Rules};

#[derive(Default)]
pub struct Bans {
    by_player: Mutex<HashMap<String, Ban>>,
    cursor: Mutex<Cursor>,
}

impl Bans {
    pub fn holds(&self, now: Duration, player: &str) -> bool {
        self.by_player.lock().get(player).is_some_and(|ban| u128::from(ban.until_ms) > now.as_millis())
    }

    pub fn note(&self, ban: Ban) {
        let mut by_player = self.by_player.lock();
        if by_player.get(&ban.player).is_none_or(|held| held.decided_ms < ban.decided_ms) {
            by_player.insert(ban.player.clone(), ban);
        }
    }

    /// Reads one page of the queue's bans. True if there are more.
    pub async fn follow(&self, now: Duration, rules: &Rules, queue: &Queue) -> Result<bool> {
        let (cursor, known) = (*self.cursor.lock(), self.by_player.lock().len());
        let page = queue.bans(now, rules, cursor).await?;
        // A ban that was noted during the call may be missing from the queue's count.
        let is_unsure = page.more || self.by_player.lock().len() != known;
        for order in page.orders {
            if let Order::Ban(ban) = order {
                self.note(ban);
            }
        }
        *self.cursor.lock() = page.cursor;
        if is_unsure {
            return Ok(page.more);
        }
        let all = self.all_if_more_than(page.bans, page.now_ms);
        if !all.is_empty() {
            warn!(kept = page.bans, known = all.len(), "Redis has lost bans; this backend puts them back");
        }
        for some in all.chunks(ORDERS_PER_PAGE as usize) {
            queue.restore_bans(now, rules, some).await?;
        }
        Ok(false)
    }

    /// The queue has fewer bans than the copy when some have ended, or when it has lost some.
    fn all_if_more_than(&self, count: u64, now_ms: u64) -> Vec<Ban> {
        let mut by_player = self.by_player.lock();
        if by_player.len() as u64 > count {
            by_player.retain(|_, ban| ban.kept_ms > now_ms);
        }
        if by_player.len() as u64 > count { by_player.values().cloned().collect() } else { Vec::new() }
    }
}
