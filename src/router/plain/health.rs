//! Marks relays as down by their silence, whatever the policy. This feeds events and statistics, so it is slow and
//! sure; the policy does the quick reacting.

use crate::Addr;
use crate::policy::{EndpointSet, carry_over};
use crate::router::NEVER;
use crate::router::context::Context;

/// Fewer unanswered packets than this can be plain bad luck.
const MIN_UNANSWERED: u64 = 3;
/// Longer than any playable round trip.
pub const REPLY_TIMEOUT_US: u64 = 1_000_000;
/// A working relay carries about one reply in each lap over the relays in use.
const MISSED_LAPS: u64 = 8;
/// A policy that never tries some relay can delay the report of silence by this factor at most.
const SILENCE_STRETCH: u64 = 3;

#[derive(Default)]
pub struct Health {
    /// Over all relays together.
    all: Unanswered,
    relays: Vec<(Addr, Unanswered)>,
}

/// The game's packets since the last reply.
#[derive(Clone, Copy, Default)]
struct Unanswered {
    packets: u64,
    since_us: u64,
    /// The router's total of replies when the first of them was sent.
    replies_before: u64,
}

impl Unanswered {
    #[inline]
    fn add(&mut self, cx: &Context) {
        if self.packets == 0 {
            (self.since_us, self.replies_before) = (cx.now_us, cx.game.stats.packets_received);
        }
        self.packets += 1;
    }

    /// When the wait for a reply has lasted `wait_us`.
    fn overdue_at_us(&self, wait_us: u64) -> u64 {
        if self.packets == 0 { NEVER } else { self.since_us + wait_us }
    }
}

impl Health {
    /// Relays that stay keep their record.
    pub fn set_endpoints(&mut self, addrs: &[Addr]) {
        self.relays = carry_over(&self.relays, |relay| relay.0, addrs, |addr| (addr, Unanswered::default()));
    }

    pub fn addr(&self, relay: usize) -> Addr {
        self.relays[relay].0
    }

    #[inline]
    pub fn sent(&mut self, cx: &Context, relay: usize) {
        self.all.add(cx);
        self.relays[relay].1.add(cx);
    }

    #[inline]
    pub fn heard(&mut self, relay: Option<usize>) {
        self.all.packets = 0;
        relay.inspect(|&relay| self.relays[relay].1.packets = 0);
    }

    pub fn forget(&mut self, relays: EndpointSet) {
        let chosen = self.relays.iter_mut().enumerate().filter(|&(index, _)| relays.contains(index));
        chosen.for_each(|(_, relay)| relay.1.packets = 0);
    }

    /// Whether a relay has stayed silent while others went on answering. If no relay replies, the server is quiet or
    /// we are offline, so none is marked down.
    #[inline]
    pub fn is_down(&self, cx: &Context, relay: usize) -> bool {
        let record = self.relays[relay].1;
        if record.packets < MIN_UNANSWERED || cx.now_us < record.overdue_at_us(REPLY_TIMEOUT_US) {
            return false;
        }
        let endpoints = cx.game.endpoints.current.iter();
        let peers = endpoints.filter(|peer| peer.last_heard_us >= Some(record.since_us)).count() as u64;
        peers > 0 && cx.game.stats.packets_received - record.replies_before >= MISSED_LAPS * (peers + 1)
    }

    /// All relays count as silent once each has been tried.
    pub fn all_silent_at_us(&self, timeout_us: u64) -> u64 {
        if self.all.packets < MIN_UNANSWERED {
            return NEVER;
        }
        let tried = self.relays.iter().map(|relay| relay.1.overdue_at_us(REPLY_TIMEOUT_US.min(timeout_us)));
        let (earliest_us, latest_us) =
            (self.all.overdue_at_us(timeout_us), self.all.overdue_at_us(timeout_us * SILENCE_STRETCH));
        tried.max().unwrap_or(NEVER).clamp(earliest_us, latest_us)
    }
}
