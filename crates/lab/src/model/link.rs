//! One direction of the path between the players and one relay.

use super::derive_seed;
use crate::error::{Error, check_range, check_time};
use crate::{MS, SECOND};

const MAX_DELAY_US: u64 = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// From the client to the server.
    Up,
    /// From the server to the client.
    Down,
    #[default]
    Both,
}

impl Direction {
    pub(crate) fn includes(self, other: Direction) -> bool {
        self == Direction::Both || self == other
    }
}

/// How a link treats packets. The default is a perfect link.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    pub dead: bool,
    /// The chance, from 0 to 1, that a packet is lost, whatever happened to the others.
    pub loss: f64,
    /// The share of the time, from 0 to 1, spent in bursts that lose everything.
    pub burst_share: f64,
    /// The mean length of a burst.
    pub burst_us: u64,
    pub delay_us: u64,
    /// Each packet takes up to this much longer, so packets can overtake each other.
    pub jitter_us: u64,
}

/// A new value for one of a link's [`Conditions`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Kill,
    /// Undoes `Kill` alone.
    Revive,
    Loss(f64),
    Burst {
        share: f64,
        mean_us: u64,
    },
    DelayUs(u64),
    JitterUs(u64),
    /// Replaces all of them.
    Set(Conditions),
}

impl Conditions {
    /// These conditions after a change.
    pub fn with(self, change: Change) -> Self {
        match change {
            Change::Kill => Self { dead: true, ..self },
            Change::Revive => Self { dead: false, ..self },
            Change::Loss(loss) => Self { loss, ..self },
            Change::Burst { share, mean_us } => Self { burst_share: share, burst_us: mean_us, ..self },
            Change::DelayUs(delay_us) => Self { delay_us, ..self },
            Change::JitterUs(jitter_us) => Self { jitter_us, ..self },
            Change::Set(conditions) => conditions,
        }
    }
}

impl Change {
    /// Refuses values that no link can have.
    pub fn check(self) -> Result<(), Error> {
        let result = Conditions::default().with(self);
        check_range("the loss", result.loss, 0.0..=1.0)?;
        check_range("the share of time in bursts", result.burst_share, 0.0..=1.0)?;
        if result.burst_share > 0.0 {
            check_time("the length of a burst", result.burst_us, MS..=MAX_DELAY_US)?;
        }
        check_time("the delay", result.delay_us, 0..=MAX_DELAY_US)?;
        check_time("the jitter", result.jitter_us, 0..=MAX_DELAY_US)
    }
}

/// What, besides the seed and the link, decides a packet's fate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Draw {
    /// When it was sent. In virtual time, every policy then meets the same network.
    ByTime,
    /// How many packets the link saw before it. On a real clock, a seed then loses the same packets.
    ByCount,
}

pub(crate) struct Link {
    pub conditions: Conditions,
    seed: u64,
    draw: Draw,
    /// The instant being counted in, and the packets seen in it.
    seen: (u64, u64),
}

impl Link {
    pub fn new(conditions: Conditions, seed: u64, draw: Draw) -> Self {
        Self { conditions, seed, draw, seen: (0, 0) }
    }

    /// When a packet sent now arrives, unless it is lost.
    pub fn carry(&mut self, now_us: u64) -> Option<u64> {
        let instant = if self.draw == Draw::ByTime { now_us } else { 0 };
        self.seen = (instant, if self.seen.0 == instant { self.seen.1 + 1 } else { 1 });
        let mut chance = fastrand::Rng::with_seed(derive_seed(self.seed, &[instant, self.seen.1]));
        let Conditions { dead, loss, delay_us, jitter_us, .. } = self.conditions;
        let lost = dead || chance.f64() < loss || self.in_burst(now_us);
        (!lost).then(|| now_us + delay_us + chance.u64(0..=jitter_us))
    }

    /// Time is cut into slots, each bad by its own draw, so bursts do not depend on the traffic.
    /// A run of bad slots lasts `slot / (1 - share)` on average.
    fn in_burst(&self, now_us: u64) -> bool {
        let Conditions { burst_share, burst_us, .. } = self.conditions;
        if burst_share == 0.0 {
            return false;
        }
        let slot_us = ((burst_us as f64 * (1.0 - burst_share)) as u64).max(1);
        let slot = (now_us + self.seed % slot_us) / slot_us;
        fastrand::Rng::with_seed(derive_seed(self.seed, &[slot])).f64() < burst_share
    }
}
