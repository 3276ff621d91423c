//! The router's state, and what changes it besides packets: updates, settings and the passing of time.

use super::endpoints::Endpoints;
use super::events::{Event, Events, LogLevel, Sparingly};
use super::health::Unanswered;
use super::rate::RateWindow;
use super::refresh::RefreshTimer;
use super::report::{Info, Mode, Stats};
use super::{MAX_OVERHEAD, NEVER, RouterConfig, frame};
use crate::details::Token;
use crate::error::{Error, Result, error};
use crate::policy::{EndpointSet, Policy, micros};
use crate::{Addr, Details};

/// How often the packet calls stop to look at timers and health. Polling for events always does.
const REVIEW_INTERVAL_US: u64 = 250_000;
/// A pause this long between calls is a sleep or a stall, and outlasts a relay's memory of the path.
const SLEEP_US: u64 = 30_000_000;
/// Times are capped here, so that adding a duration can't overflow.
const MAX_TIME_US: u64 = 1 << 62;

pub(super) struct State {
    pub config: RouterConfig,
    pub policy: Box<dyn Policy>,
    pub keepalive_payload: Vec<u8>,
    pub events: Events,
    pub refresh: RefreshTimer,
    /// The latest time seen. Threads may hand in earlier ones.
    pub now_us: u64,
    next_review_us: u64,
    pub game: Match,
}

/// What lasts from the first update until a reset.
pub(super) struct Match {
    pub server: Addr,
    pub token: Token,
    pub endpoints: Endpoints,
    pub healthy: EndpointSet,
    pub max_datagram: usize,
    pub rate: RateWindow,
    pub unanswered: Unanswered,
    pub all_silent: bool,
    pub last_sent_us: u64,
    pub rate_warnings: Sparingly,
    /// Like [`Event::RefreshDue`], for a worker thread, which must not take the game's events.
    pub refresh_wanted: bool,
    pub stats: Stats,
}

impl Match {
    fn new() -> Self {
        Self {
            server: Addr::default(),
            token: Token::default(),
            endpoints: Endpoints::default(),
            healthy: EndpointSet::default(),
            max_datagram: 0,
            rate: RateWindow::new(None),
            unanswered: Unanswered::default(),
            all_silent: false,
            last_sent_us: 0,
            rate_warnings: Sparingly::default(),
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

    pub fn forget_unanswered(&mut self) {
        self.unanswered.clear();
        self.endpoints.current.iter_mut().for_each(|endpoint| endpoint.unanswered.clear());
    }
}

#[cold]
fn no_details() -> Error {
    error!(NoDetails, "the router has no connection details yet: update it first")
}

impl State {
    pub fn new(config: RouterConfig, policy: Box<dyn Policy>) -> Self {
        Self {
            refresh: RefreshTimer::new(config.refresh_interval),
            config,
            policy,
            keepalive_payload: Vec::new(),
            events: Events::new(),
            now_us: 0,
            next_review_us: 0,
            game: Match::new(),
        }
    }

    /// Moves the clock on. This is all that the hot path pays for timers.
    #[inline]
    pub fn advance(&mut self, now_us: u64) {
        if now_us >= self.next_review_us {
            self.review(now_us);
        } else {
            self.now_us = self.now_us.max(now_us);
        }
    }

    /// Moves the clock on, and raises whatever events are due.
    #[inline(never)]
    pub fn review(&mut self, now_us: u64) {
        let pause_us = now_us.saturating_sub(self.now_us);
        self.now_us = now_us.clamp(self.now_us, MAX_TIME_US);
        self.next_review_us = self.now_us + REVIEW_INTERVAL_US;
        if pause_us >= SLEEP_US {
            self.start_afresh();
        }
        self.review_health();
        if self.now_us >= self.all_silent_at_us() {
            self.game.all_silent = true;
            self.events.push(Event::AllSilent);
            self.refresh.hurry(self.now_us);
        }
        if self.refresh.poll(self.now_us) {
            self.game.refresh_wanted = true;
            self.events.push(Event::RefreshDue);
        }
    }

    fn review_health(&mut self) {
        let game = &mut self.game;
        let (endpoints, benched) = (&mut game.endpoints.current, self.policy.benched());
        let mut healthy = EndpointSet::default();
        for (index, endpoint) in endpoints.iter().enumerate() {
            if !endpoint.unanswered.condemns(self.now_us, game.stats.packets_received, endpoints) {
                healthy.insert(index);
            }
        }
        let before = std::mem::replace(&mut game.healthy, EndpointSet(healthy.0 & !benched.0));
        for index in EndpointSet(before.0 ^ game.healthy.0).iter() {
            let stats = &mut endpoints[index].stats;
            stats.healthy = game.healthy.contains(index);
            stats.times_down = stats.times_down.saturating_add(u32::from(!stats.healthy));
            self.events.push(if stats.healthy {
                Event::RelayUp(stats.addr)
            } else {
                Event::RelayDown(stats.addr)
            });
        }
    }

    fn all_silent_at_us(&self) -> u64 {
        match self.config.silence_timeout {
            Some(timeout) if !self.game.all_silent => {
                self.game.unanswered.all_silent_at_us(micros(timeout), &self.game.endpoints.current)
            }
            _ => NEVER,
        }
    }

    pub fn next_deadline_us(&self) -> u64 {
        self.transmit_at_us().min(self.refresh.due_us()).min(self.all_silent_at_us()).max(self.now_us)
    }

    pub fn update(&mut self, now_us: u64, details: Details) -> Result<()> {
        let Details { endpoints, token } = details;
        if token.is_empty() && self.config.refuse_direct {
            return Err(error!(
                DirectRefused,
                "the details have no token, and this router refuses direct mode"
            ));
        }
        let max_datagram = frame::max_datagram(self.config.mtu, endpoints.iter().all(Addr::is_ipv4));
        if token.len() + self.keepalive_payload.len() > max_datagram {
            return Err(error!(
                InvalidInput,
                "a token of {} bytes and a keepalive payload of {} do not fit the MTU",
                token.len(),
                self.keepalive_payload.len()
            ));
        }

        // A refresh that falls due right now is answered by this very update.
        self.refresh.on_update(now_us.clamp(self.now_us, MAX_TIME_US), &token, self.game.all_silent);
        self.advance(now_us);
        let (now_us, game) = (self.now_us, &mut self.game);
        if !game.has_details() {
            game.server = self.config.server.unwrap_or(endpoints[0]);
            game.last_sent_us = now_us;
        }
        let rate_limit = self.config.rate_limit.filter(|_| !token.is_empty());
        if game.rate.limit() != rate_limit {
            game.rate = RateWindow::new(rate_limit);
        }
        game.endpoints.replace(now_us, &endpoints, now_us + micros(self.config.removed_grace));
        game.healthy = game.endpoints.healthy();
        (game.token, game.max_datagram, game.refresh_wanted) = (token, max_datagram, false);
        self.policy.set_endpoints(now_us, &endpoints);
        self.events.withdraw_refresh();
        let mode = if self.game.token.is_empty() { "direct to" } else { "relayed by" };
        self.events.log(LogLevel::Info, format_args!("details updated: {mode} {endpoints:?}"));
        self.review_health();
        Ok(())
    }

    /// Returns the old policy, for the caller to drop once the lock is released.
    pub fn set_policy(&mut self, mut policy: Box<dyn Policy>) -> Box<dyn Policy> {
        if self.game.has_details() {
            policy.set_endpoints(self.now_us, &self.game.endpoints.addrs());
        }
        std::mem::replace(&mut self.policy, policy)
    }

    pub fn set_keepalive_payload(&mut self, payload: &[u8]) -> Result<()> {
        let (overhead, max_datagram) = match self.game.has_details() {
            true => (self.game.token.len(), self.game.max_datagram),
            false => (0, frame::max_datagram(self.config.mtu, true)),
        };
        if overhead + payload.len() > max_datagram {
            return Err(frame::too_large(payload.len(), overhead, max_datagram));
        }
        self.keepalive_payload = payload.to_vec();
        Ok(())
    }

    /// Forgets what was learned about the relays.
    pub fn start_afresh(&mut self) {
        if self.game.has_details() {
            self.game.forget_unanswered();
            self.policy.reset(self.now_us);
        }
    }

    pub fn network_changed(&mut self) {
        self.start_afresh();
        self.review_health();
        // The relays may hold on to the old client address, and fresh details are the way out of that.
        self.refresh.hurry(self.now_us);
        self.game.last_sent_us = 0;
    }

    pub fn reset(&mut self) {
        self.start_afresh();
        self.refresh.stop();
        self.events.clear();
        self.game = Match::new();
    }

    pub fn info(&self) -> Result<Info> {
        let game = &self.game;
        game.require_details()?;
        Ok(Info {
            server: game.server,
            mode: if game.token.is_empty() { Mode::Direct } else { Mode::Relayed },
            overhead: game.token.len(),
            max_payload: game.max_datagram - game.token.len(),
            guaranteed_payload: frame::max_datagram(self.config.mtu, false).saturating_sub(MAX_OVERHEAD),
            rate_limit: game.rate.limit(),
        })
    }
}
