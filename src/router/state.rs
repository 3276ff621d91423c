//! The router's state, and what changes it besides packets: updates, settings and the passing of time.

use super::clock::Clock;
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

pub(super) struct State {
    pub config: RouterConfig,
    pub policy: Box<dyn Policy>,
    pub keepalive_payload: Vec<u8>,
    pub events: Events,
    pub refresh: RefreshTimer,
    pub clock: Clock,
    /// The latest time seen, on our own clock. Threads may hand in earlier ones.
    pub now_us: u64,
    next_review_us: u64,
    pub resets: u64,
    pub game: Match,
    #[cfg(feature = "native")]
    pub native: Option<Box<super::native::Native>>,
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
            overhead: 0,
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

    /// Counts a packet against the rate limit.
    #[inline(always)]
    pub fn charge(&mut self, now_us: u64, events: &mut Events) {
        self.last_sent_us = now_us;
        if !self.rate.admit(now_us) {
            self.count_excess(now_us, events);
        }
    }

    /// Whether to leave the game's next packet out, so that it stays within the rate limit.
    #[inline(always)]
    pub fn thins(&mut self, now_us: u64, config: &RouterConfig, events: &mut Events) -> bool {
        let thins = config.thin_excess && self.rate.thins(now_us);
        if thins {
            self.last_sent_us = now_us;
            self.count_excess(now_us, events);
        }
        thins
    }

    #[cold]
    fn count_excess(&mut self, now_us: u64, events: &mut Events) {
        self.stats.over_rate_limit += 1;
        if self.rate_warnings.allows(now_us) {
            events.push(Event::OverRateLimit);
        }
    }

    pub fn set_healthy(&mut self, healthy: EndpointSet, events: &mut Events) {
        let before = std::mem::replace(&mut self.healthy, healthy);
        for index in EndpointSet(before.0 ^ healthy.0).iter() {
            let stats = &mut self.endpoints.current[index].stats;
            stats.healthy = healthy.contains(index);
            stats.times_down = stats.times_down.saturating_add(u32::from(!stats.healthy));
            events.push(if stats.healthy {
                Event::RelayUp(stats.addr)
            } else {
                Event::RelayDown(stats.addr)
            });
        }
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
            clock: Clock::default(),
            now_us: 0,
            next_review_us: 0,
            resets: 0,
            game: Match::new(),
            #[cfg(feature = "native")]
            native: None,
        }
    }

    /// Moves the clock on. This is all that the hot path pays for timers.
    #[inline]
    pub fn advance(&mut self, caller_us: u64) {
        let now_us = self.clock.to_own(caller_us);
        if (self.now_us..self.next_review_us).contains(&now_us) {
            self.now_us = now_us;
        } else {
            self.advance_far(caller_us);
        }
    }

    #[inline(never)]
    fn advance_far(&mut self, caller_us: u64) {
        let now_us = self.clock.follow(self.now_us, caller_us, false);
        if now_us >= self.next_review_us {
            self.review_at(now_us);
        }
        self.now_us = now_us;
    }

    /// Moves the clock on, and raises whatever events are due.
    pub fn review(&mut self, caller_us: u64) {
        let now_us = self.clock.follow(self.now_us, caller_us, false);
        self.review_at(now_us);
    }

    #[inline(never)]
    fn review_at(&mut self, now_us: u64) {
        let pause_us = now_us - std::mem::replace(&mut self.now_us, now_us);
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
        #[cfg(feature = "native")]
        if let Some((native, mut host)) = self.native() {
            return native.review(&mut host);
        }
        let game = &mut self.game;
        let (endpoints, benched) = (&game.endpoints.current, self.policy.benched());
        let (mut healthy, trusts_policy) = (EndpointSet::default(), self.policy.judges_alone());
        for (index, endpoint) in endpoints.iter().enumerate() {
            if trusts_policy
                || !endpoint.unanswered.condemns(self.now_us, game.stats.packets_received, endpoints)
            {
                healthy.insert(index);
            }
        }
        game.set_healthy(EndpointSet(healthy.0 & !benched.0), &mut self.events);
    }

    fn all_silent_at_us(&self) -> u64 {
        let Some(timeout) = self.config.silence_timeout.filter(|_| !self.game.all_silent) else {
            return NEVER;
        };
        #[cfg(feature = "native")]
        if let Some(native) = &self.native {
            return native.all_silent_at_us(micros(timeout));
        }
        self.game.unanswered.all_silent_at_us(micros(timeout), &self.game.endpoints.current)
    }

    /// A time of ours on the callers' clock.
    pub fn to_caller(&self, at_us: u64) -> u64 {
        if at_us == NEVER { NEVER } else { self.clock.to_caller(at_us) }
    }

    pub fn next_deadline_us(&self) -> u64 {
        let deadline_us = self.transmit_at_us().min(self.refresh.due_us()).min(self.all_silent_at_us());
        #[cfg(feature = "native")]
        let deadline_us =
            deadline_us.min(self.native.as_ref().map_or(NEVER, |native| native.times_out_at_us()));
        self.to_caller(deadline_us.max(self.now_us))
    }

    pub fn is_native(&self) -> bool {
        self.game.overhead > self.game.token.len()
    }

    pub fn update(&mut self, caller_us: u64, details: Details) -> Result<()> {
        let Details { endpoints, token, session_key, rate_limit } = details;
        if token.is_empty() && self.config.refuse_direct {
            return Err(error!(
                DirectRefused,
                "the details have no token, and this router refuses direct mode"
            ));
        }
        let max_datagram = frame::max_datagram(self.config.mtu, endpoints.iter().all(Addr::is_ipv4));
        let overhead = token.len();
        #[cfg(feature = "native")]
        let (overhead, max_datagram) = match session_key {
            Some(_) => super::native::sizes(overhead, max_datagram)?,
            None => (overhead, max_datagram),
        };
        if overhead + self.keepalive_payload.len() > max_datagram {
            return Err(error!(
                InvalidInput,
                "a token of {} bytes and a keepalive payload of {} do not fit the MTU",
                token.len(),
                self.keepalive_payload.len()
            ));
        }

        // A match's first details say which clock it runs on.
        let now_us = self.clock.follow(self.now_us, caller_us, !self.game.has_details());
        // A refresh that falls due right now is answered by this very update.
        self.refresh.on_update(now_us, &token, self.game.all_silent);
        self.review_at(now_us);
        let game = &mut self.game;
        if !game.has_details() {
            game.server = self.config.server.unwrap_or(endpoints[0]);
            game.last_sent_us = now_us;
        }
        let rate_limit = self.config.rate_limit_given(rate_limit).filter(|_| !token.is_empty());
        if game.rate.limit() != rate_limit {
            game.rate = RateWindow::new(rate_limit);
        }
        game.endpoints.replace(now_us, &endpoints, now_us + micros(self.config.removed_grace));
        game.healthy = game.endpoints.healthy();
        (game.token, game.overhead, game.max_datagram) = (token, overhead, max_datagram);
        game.refresh_wanted = false;
        #[cfg(feature = "native")]
        self.update_native(session_key);
        self.policy.set_endpoints(now_us, &endpoints);
        self.events.withdraw_refresh();
        let mode = match session_key {
            Some(_) => "a native session by",
            None if self.game.token.is_empty() => "direct to",
            None => "relayed by",
        };
        self.events.log(LogLevel::Info, format_args!("details updated: {mode} {endpoints:?}"));
        self.review_health();
        Ok(())
    }

    /// For a refresh thread that is about to start. `Some(None)` turns the regular refreshes off.
    #[cfg(feature = "net")]
    pub fn start_refresh_timer(&mut self, caller_us: u64, interval: Option<Option<std::time::Duration>>) {
        let now_us = self.clock.follow(self.now_us, caller_us, !self.game.has_details());
        self.review_at(now_us);
        self.refresh.start(now_us, interval, !self.game.has_details());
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
            true => (self.game.overhead, self.game.max_datagram),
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
        #[cfg(feature = "native")]
        if let Some(native) = &mut self.native {
            native.network_changed(self.now_us);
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
        self.resets += 1;
        self.start_afresh();
        self.refresh.stop();
        self.events.clear();
        self.game = Match::new();
        #[cfg(feature = "native")]
        self.update_native(None);
    }

    pub fn info(&self) -> Result<Info> {
        let game = &self.game;
        game.require_details()?;
        Ok(Info {
            server: game.server,
            mode: if game.token.is_empty() { Mode::Direct } else { Mode::Relayed },
            native: self.is_native(),
            overhead: game.overhead,
            max_payload: game.max_datagram - game.overhead,
            guaranteed_payload: (frame::max_datagram(self.config.mtu, false).saturating_sub(MAX_OVERHEAD))
                .min(game.max_datagram - game.overhead),
            rate_limit: game.rate.limit(),
        })
    }
}
