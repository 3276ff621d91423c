//! A freed port is not reused for a while, as in TCP's TIME_WAIT, so that a game server never takes a newcomer for
//! the player who had it before.

use std::collections::{HashSet, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

const MAX_RESTING: usize = 1 << 18;

/// A game server, and our port toward it. Toward any other server the port is free at once.
type Pair = (SocketAddr, u16);

#[derive(Default)]
pub struct RestingPorts {
    pairs: HashSet<Pair>,
    by_age: VecDeque<(Duration, Pair)>,
}

impl RestingPorts {
    pub fn len(&self) -> usize {
        self.by_age.len()
    }

    pub fn contains(&self, pair: Pair) -> bool {
        self.pairs.contains(&pair)
    }

    pub fn add(&mut self, now: Duration, pair: Pair) {
        if self.by_age.len() == MAX_RESTING {
            self.wake_oldest();
        }
        self.pairs.insert(pair);
        self.by_age.push_back((now, pair));
    }

    pub fn sweep(&mut self, now: Duration, rest: Duration) {
        while self.by_age.front().is_some_and(|&(freed, _)| now >= freed + rest) {
            self.wake_oldest();
        }
        self.pairs.shrink_to(2 * self.pairs.len());
        self.by_age.shrink_to(2 * self.by_age.len());
    }

    fn wake_oldest(&mut self) {
        if let Some((_, pair)) = self.by_age.pop_front() {
            self.pairs.remove(&pair);
        }
    }
}
