//! Which local sockets get the server's replies.
//!
//! A new socket may be the game after a reconnect, or a passing status query, and its first packet can't tell which.
//! So it gets the replies at once, and the others go on getting them until they have been quiet for long enough.

use crate::Addr;

const MAX_SENDERS: usize = 4;
/// A socket may be quiet for as long as it has been active, within these bounds.
const QUIET_US: (u64, u64) = (2_000_000, 30_000_000);

struct Sender {
    addr: Addr,
    first_us: u64,
    last_us: u64,
}

impl Sender {
    fn active_us(&self) -> u64 {
        self.last_us - self.first_us
    }

    fn expires_us(&self) -> u64 {
        self.last_us + self.active_us().clamp(QUIET_US.0, QUIET_US.1)
    }
}

#[derive(Default)]
pub(super) struct Senders(Vec<Sender>);

impl Senders {
    pub fn heard(&mut self, now_us: u64, addr: Addr) {
        let Some(sender) = self.0.iter_mut().find(|sender| sender.addr == addr) else {
            return self.add(Sender { addr, first_us: now_us, last_us: now_us });
        };
        sender.last_us = now_us;
        // Only one that keeps sending ends the others, so a quiet game outlasts any query.
        if sender.active_us() >= QUIET_US.0 {
            self.0.retain(|other| now_us < other.expires_us());
        }
    }

    /// The oldest is spared, since a burst of queries must not displace a game that has only just begun.
    fn add(&mut self, sender: Sender) {
        if self.0.len() == MAX_SENDERS {
            let least = (1..MAX_SENDERS).min_by_key(|&at| (self.0[at].active_us(), self.0[at].last_us));
            self.0.remove(least.unwrap_or(0));
        }
        self.0.push(sender);
    }

    pub fn iter(&self) -> impl Iterator<Item = Addr> {
        self.0.iter().map(|sender| sender.addr)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000;

    fn port(port: u16) -> Addr {
        std::net::SocketAddr::from(([127, 0, 0, 1], port)).into()
    }

    fn served(senders: &Senders) -> Vec<u16> {
        senders.iter().map(|addr| addr.port).collect()
    }

    #[test]
    fn a_quiet_game_outlasts_queries_and_they_end_when_it_plays_on() {
        let mut senders = Senders::default();
        senders.heard(0, port(1));
        for query in 100..200 {
            senders.heard(u64::from(query) * SECOND, port(query));
            assert!(served(&senders).len() <= MAX_SENDERS && served(&senders).contains(&query));
        }
        assert_eq!(served(&senders)[0], 1);
        senders.heard(210 * SECOND, port(1));
        assert_eq!(served(&senders), [1]);
    }

    #[test]
    fn a_reconnect_is_served_at_once_and_alone_in_the_end() {
        let mut senders = Senders::default();
        (0..=600).for_each(|second| senders.heard(second * SECOND, port(1)));
        senders.heard(601 * SECOND, port(2));
        assert_eq!(served(&senders), [1, 2]);
        senders.heard(630 * SECOND, port(2));
        assert_eq!(served(&senders), [2]);
    }
}
