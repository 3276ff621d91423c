//! What both transports work on: the settings, the match's details, its counters and the events.

use super::endpoints::Endpoints;
use super::events::{Event, Events, Throttle};
use super::rate::{Limit, RateWindow};
use super::report::Stats;
use super::status::{LOSS_SHOWN_US, Progress};
use super::{RouterConfig, edge_cap};
use crate::Addr;
use crate::details::Token;
use crate::error::{Error, Result, error};
use crate::policy::{EndpointSet, Policy, micros};

/// Between two keepalives, where they trouble no server.
pub(super) const KEEPALIVE_US: u64 = 5_000_000;

pub(super) struct Context {
    pub config: RouterConfig,
    /// Only the plain transport asks it, but it outlasts any transport.
    pub policy: Box<dyn Policy>,
    pub keepalive_payload: Vec<u8>,
    pub events: Events,
    /// Whether the game has ever polled for received packets.
    pub polls_receive: bool,
    /// Whether it has ever polled for datagrams to send. If not, a plain packet that was kept might never go.
    pub polls_transmit: bool,
    /// The library's own sockets on this router.
    pub sockets: usize,
    /// The latest time seen, on our own clock. Threads may hand in earlier ones.
    pub now_us: u64,
    pub game: Match,
}

impl Context {
    /// Follows a change of the details, or of what the gateway has told. Returns how many of the last second's packets
    /// were past the new limit.
    pub fn choose_rate_limit(&mut self) -> usize {
        let game = &mut self.game;
        let stated = game.told_limit.or(game.stated_limit).filter(|&limit| limit > 0);
        let configured = self.config.rate_limit.filter(|_| !game.token.is_empty());
        let follows_gateway = configured == Some(0) && game.has_own_relays;
        game.rate.set_edge_cap(if follows_gateway { game.edge_bytes_per_second } else { 0 });
        game.rate.set_limit(
            self.now_us,
            Limit::choose(configured, stated, game.has_own_relays),
            game.has_own_relays,
        )
    }

    /// How many more packets fit the rate limit, however long they are.
    pub fn budget(&self) -> Option<u32> {
        self.game.rate.remaining(
            self.now_us,
            self.game.max_datagram - self.game.overhead,
            self.game.has_own_relays,
        )
    }

    /// Counts a packet of this length against the rate limit.
    #[inline(always)]
    pub fn charge(&mut self, len: usize) {
        self.game.last_sent_us = self.now_us;
        if !self.game.rate.admit(self.now_us, len) {
            self.count_excess();
        }
    }

    /// Whether to leave the game's next packet out, so that it stays within the rate limit.
    #[inline(always)]
    pub fn thins(&mut self) -> bool {
        self.config.thin_excess && self.is_over_limit()
    }

    /// Whether the game's next packet is past the rate limit. It is then counted, and must not be sent.
    #[inline(always)]
    pub fn is_over_limit(&mut self) -> bool {
        let is_over = self.game.rate.thins(self.now_us);
        if is_over {
            self.game.last_sent_us = self.now_us;
            self.count_excess();
        }
        is_over
    }

    #[cold]
    pub fn count_excess(&mut self) {
        self.game.stats.over_rate_limit += 1;
        self.game.progress.over_rate_until_us = self.now_us + LOSS_SHOWN_US;
        if self.game.rate_warnings.allows(self.now_us) {
            self.events.push(Event::OverRateLimit);
        }
    }

    /// Counts a datagram for the endpoint at `index`, and returns its address.
    #[inline(always)]
    pub fn count_sent(&mut self, index: usize, length: usize) -> Addr {
        self.game.stats.packets_sent += 1;
        self.game.stats.bytes_sent += length as u64;
        let endpoint = &mut self.game.endpoints.current[index];
        endpoint.packets_sent += 1;
        endpoint.addr
    }

    /// Credits the endpoint at `index` with a reply.
    #[inline(always)]
    pub fn heard_from(&mut self, index: usize) {
        let endpoint = &mut self.game.endpoints.current[index];
        endpoint.packets_received += 1;
        endpoint.last_heard_us = Some(self.now_us);
    }

    #[cold]
    pub fn end_silence(&mut self) {
        self.game.all_silent = false;
        self.events.push(Event::SilenceEnded);
    }

    pub fn set_healthy(&mut self, healthy: EndpointSet) {
        let before = std::mem::replace(&mut self.game.healthy, healthy);
        for index in EndpointSet(before.0 ^ healthy.0).iter() {
            let stats = &mut self.game.endpoints.current[index];
            stats.healthy = healthy.contains(index);
            stats.times_down = stats.times_down.saturating_add(u32::from(!stats.healthy));
            self.events.push(if stats.healthy {
                Event::RelayUp(stats.addr)
            } else {
                Event::RelayDown(stats.addr)
            });
        }
    }

    /// `None` while keepalives are off. `automatic_us` is the transport's own choice, if the config leaves it one.
    pub fn keepalive_at_us(&self, automatic_us: u64) -> Option<u64> {
        Some(match micros(self.config.keepalive_interval?) {
            // The relays know nothing of the new network until something is sent from it.
            _ if self.game.sent_before_change == Some(self.game.stats.packets_sent) => 0,
            0 => automatic_us,
            interval_us => self.game.last_sent_us + interval_us,
        })
    }
}

/// What lasts from the first update until a reset.
pub(super) struct Match {
    pub server: Addr,
    pub token: Token,
    pub endpoints: Endpoints,
    pub healthy: EndpointSet,
    /// The bytes added to each payload.
    pub overhead: usize,
    pub max_datagram: usize,
    /// The relays are relaykit's, and not GameLift's.
    pub has_own_relays: bool,
    /// The packets a second that the details state, and that the gateway has told: 0 for its default.
    pub stated_limit: Option<u32>,
    pub told_limit: Option<u32>,
    /// What an edge passes of a plain session on relaykit's relays. 0 where there is none to heed.
    pub edge_bytes_per_second: u32,
    pub rate: RateWindow,
    pub all_silent: bool,
    /// When that last became true.
    pub silent_us: u64,
    pub progress: Progress,
    /// Probes don't count.
    pub last_sent_us: u64,
    /// How many datagrams had been sent when the network last changed.
    pub sent_before_change: Option<u64>,
    /// When a datagram last came from a relay.
    pub last_heard_us: u64,
    pub rate_warnings: Throttle,
    /// Like [`Event::RefreshDue`], for a worker thread, which must not take the game's events.
    pub refresh_wanted: bool,
    pub stats: Stats,
}

impl Match {
    pub fn new() -> Self {
        Self {
            server: Addr::default(),
            token: Token::default(),
            endpoints: Endpoints::default(),
            healthy: EndpointSet::default(),
            overhead: 0,
            max_datagram: 0,
            has_own_relays: false,
            stated_limit: None,
            told_limit: None,
            edge_bytes_per_second: edge_cap::DEFAULT_BYTES_PER_SECOND,
            rate: RateWindow::new(),
            all_silent: false,
            silent_us: 0,
            progress: Progress::default(),
            last_sent_us: 0,
            sent_before_change: None,
            last_heard_us: 0,
            rate_warnings: Throttle::default(),
            refresh_wanted: false,
            stats: Stats::default(),
        }
    }

    #[inline]
    pub fn has_details(&self) -> bool {
        !self.endpoints.current.is_empty()
    }

    #[inline]
    pub fn require_details(&self) -> Result<()> {
        if self.has_details() { Ok(()) } else { Err(no_details()) }
    }
}

#[cold]
fn no_details() -> Error {
    error!(NoDetails, "the router has no connection details yet: update it first")
}
