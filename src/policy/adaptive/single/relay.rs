//! What is known of one relay from the few packets that it gets while another is in use.

use crate::Addr;

/// GameLift's relays share the replies until each has been unused for a second. This adds a margin.
pub(super) const SHARING_US: u64 = 1_100_000;
/// Stands in for a round trip that is not known.
const LONG_ROUND_TRIP_US: u64 = 300_000;
/// A longer wait for a first reply was a quiet server's.
const LONGEST_ROUND_TRIP_US: u64 = 1_000_000;
/// Where replies follow the latest packet, none comes this long after a relay's round trip.
const LINGERING_US: u64 = 250_000;
/// A relay rests after so many misses in a row. It is down then too, or after twice as many that prove little.
const MISSES_TO_REST: u32 = 3;
/// Until the first probe of one that rests. It doubles twice.
const REST_US: u64 = 7_500_000;
/// How long a relay that failed in use is passed over, however fast it is. It doubles twice.
const DISTRUST_US: u64 = 15_000_000;

#[derive(Clone, Debug)]
pub(super) struct Relay {
    pub addr: Addr,
    /// Its first tick is still to be sent.
    pub is_new: bool,
    /// From a first packet to the first reply by it. That includes a wait for the server's tick, so the least counts.
    pub round_trip_us: Option<u64>,
    /// Not kept up while it is in use.
    pub last_sent_us: Option<u64>,
    pub last_heard_us: u64,
    /// Set from a first packet until a reply, or a verdict.
    pub asked: Option<Asked>,
    /// Trials in a row that it left unanswered while other relays brought replies.
    pub misses: u32,
    pub is_down: bool,
    /// When to try it again after a miss.
    pub retry_us: u64,
    /// The system refused its latest packet.
    pub is_unroutable: bool,
    pub distrusted_until_us: u64,
    failures: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Asked {
    pub at_us: u64,
    /// No reply can be the effect of an earlier packet.
    is_timed: bool,
}

/// How likely a trial of a working relay is to draw a reply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Chance {
    /// Replies go in turn.
    Sure,
    /// They follow the latest packet, and come steadily and often.
    Fair,
    Slim,
}

impl Relay {
    pub fn new(addr: Addr) -> Self {
        Self {
            addr,
            is_new: true,
            round_trip_us: None,
            last_sent_us: None,
            last_heard_us: 0,
            asked: None,
            misses: 0,
            is_down: false,
            retry_us: 0,
            is_unroutable: false,
            distrusted_until_us: 0,
            failures: 0,
        }
    }

    pub fn expected_round_trip_us(&self) -> u64 {
        self.round_trip_us.unwrap_or(LONG_ROUND_TRIP_US)
    }

    pub fn is_resting(&self) -> bool {
        self.misses >= MISSES_TO_REST
    }

    /// Until when it may bring replies, if it gets no further packet.
    pub fn shares_until_us(&self) -> u64 {
        self.last_sent_us.map_or(0, |sent_us| sent_us + SHARING_US + self.expected_round_trip_us())
    }

    /// Whether its latest reply came long after its latest packet.
    pub fn is_lingering(&self) -> bool {
        self.last_heard_us > self.last_sent_us.unwrap_or(0) + self.expected_round_trip_us() + LINGERING_US
    }

    pub fn send(&mut self, now_us: u64) {
        let is_timed = now_us >= self.shares_until_us();
        self.asked.get_or_insert(Asked { at_us: now_us, is_timed });
        (self.last_sent_us, self.is_new, self.is_unroutable) = (Some(now_us), false, false);
    }

    pub fn hear(&mut self, now_us: u64) {
        let sample_us = self.asked.take().filter(|asked| asked.is_timed).map(|asked| now_us - asked.at_us);
        if let Some(sample_us) = sample_us.filter(|&sample_us| sample_us <= LONGEST_ROUND_TRIP_US) {
            // It creeps up, so that a relay that has become slower is not taken for fast for ever.
            let known_us = self.round_trip_us.unwrap_or(sample_us);
            self.round_trip_us = Some(sample_us.min(known_us + sample_us.saturating_sub(known_us) / 8));
        }
        (self.last_heard_us, self.misses, self.is_down) = (now_us, 0, false);
    }

    pub fn miss(&mut self, now_us: u64, chance: Chance) {
        // An expected reply may be lost once, but rarely twice.
        let is_sure = chance == Chance::Sure && (self.misses > 0 || now_us < self.distrusted_until_us);
        let at_least = if is_sure || self.is_unroutable { MISSES_TO_REST } else { 0 };
        self.misses = self.misses.saturating_add(1).max(at_least);
        self.is_down |=
            self.misses >= if chance == Chance::Slim && at_least == 0 { 2 } else { 1 } * MISSES_TO_REST;
        self.rest(now_us);
    }

    pub fn mark_down(&mut self, now_us: u64) {
        (self.misses, self.is_down) = (MISSES_TO_REST, true);
        self.rest(now_us);
    }

    fn rest(&mut self, now_us: u64) {
        self.asked = None;
        self.retry_us = match self.misses.checked_sub(MISSES_TO_REST) {
            Some(more) => now_us + (REST_US << more.min(2)),
            None => self.shares_until_us(),
        };
    }

    /// Up to three.
    pub fn recent_failures(&self, now_us: u64) -> u32 {
        if now_us < self.distrusted_until_us + DISTRUST_US { self.failures } else { 0 }
    }

    /// Records that the traffic had to leave it.
    pub fn fail(&mut self, now_us: u64) {
        self.failures = (self.recent_failures(now_us) + 1).min(3);
        self.distrusted_until_us = now_us + (DISTRUST_US << (self.failures - 1));
    }
}
