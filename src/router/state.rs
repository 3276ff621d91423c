//! All that a router's lock guards. Packets go to the transport; updates, settings and time are handled here.

use std::ops::Range;

use super::attention::Attention;
use super::chosen::{Chosen, on};
use super::clock::Clock;
use super::context::{Context, Match};
use super::events::{Event, Events, LogLevel};
use super::frame::{self, Frame};
use super::leaving::Leaving;
use super::packet::{Delivery, Incoming, Origin, Pick, Route};
use super::plain::{Last, Plain};
use super::rate::RateWindow;
use super::refresh::RefreshTimer;
use super::report::{Info, Mode};
use super::status::{ConnectionState, Status};
use super::transport::Transport;
use super::{MAX_OVERHEAD, NEVER, RouterConfig};
use crate::error::{Error, Result, error};
use crate::policy::{Policy, micros};
use crate::{Addr, Details, MAX_ENDPOINTS, MAX_TOKEN_LEN};

/// How often the packet calls stop to look at timers and health. Polling for events always does.
const REVIEW_INTERVAL_US: u64 = 250_000;
/// A pause this long between calls is a sleep or a stall, and outlasts a relay's memory of the path.
const SLEEP_US: u64 = 30_000_000;

pub(super) struct State {
    pub cx: Context,
    pub transport: Chosen,
    pub refresh: RefreshTimer,
    pub clock: Clock,
    pub attention: Attention,
    next_review_us: u64,
    pub resets: u64,
    pub leaving: Leaving,
    /// The relays that earlier matches have sent by, the latest first.
    last_relays: Vec<Addr>,
}

/// Packets.
impl State {
    #[inline(always)]
    pub fn outgoing(&mut self, frame: &mut impl Frame, origin: Option<Origin>) -> Result<Route> {
        self.cx.game.require_details()?;
        on!(&mut self.transport, outgoing(&mut self.cx, frame, origin))
    }

    pub fn pick(&mut self) -> Result<Pick> {
        self.cx.game.require_details()?;
        let (index, game) = (on!(&mut self.transport, pick(&mut self.cx)), &self.cx.game);
        let (mut token, token_len) = ([0; MAX_TOKEN_LEN], game.token.len());
        token[..token_len].copy_from_slice(&game.token);
        Ok(Pick { to: game.endpoints.current[index].addr, token_len, token })
    }

    pub fn frame(&mut self, pick: &Pick, frame: &mut impl Frame) -> Result<Route> {
        self.cx.game.require_details()?;
        on!(&mut self.transport, frame(&mut self.cx, pick, frame))
    }

    #[inline(always)]
    pub fn incoming(&mut self, from: &Addr, datagram: &mut [u8]) -> Result<Incoming> {
        if !self.leaving.is_empty() && self.leaving.takes(self.cx.now_us, from, datagram) {
            return Ok(Incoming::Consumed);
        }
        let relay = self.cx.game.endpoints.index_of(from);
        if relay.is_none() && !self.cx.game.endpoints.is_in_grace(self.cx.now_us, from) {
            self.cx.game.stats.foreign_received += 1;
            return Ok(Incoming::Foreign);
        }
        if on!(&self.transport, must_be_drained(&self.cx)) {
            return Err(self.not_drained());
        }
        let game = &mut self.cx.game;
        game.stats.packets_received += 1;
        game.stats.bytes_received += datagram.len() as u64;
        game.last_heard_us = self.cx.now_us;
        let found = on!(&mut self.transport, incoming(&mut self.cx, relay, datagram));
        Ok(found.map_or(Incoming::Consumed, |(range, channel)| Incoming::Game(self.deliver(range, channel))))
    }

    #[inline(always)]
    fn deliver(&mut self, range: Range<usize>, channel: u8) -> Delivery {
        self.cx.game.rate.earn();
        Delivery { offset: range.start, length: range.len(), server: self.cx.game.server, channel }
    }

    #[cold]
    fn not_drained(&mut self) -> Error {
        let error =
            error!(NotDrained, "packets from the server are waiting: drain poll_receive after each incoming");
        // Most loops take any failure of `incoming` for a datagram that is not theirs.
        self.cx.events.warn(self.cx.now_us, format_args!("{error}"));
        error
    }

    #[inline]
    pub fn poll_receive(&mut self, buffer: &mut [u8]) -> Result<Option<Delivery>> {
        self.cx.polls_receive = true;
        let Some(length) = on!(&self.transport, waiting()) else { return Ok(None) };
        if length > buffer.len() {
            return Err(error!(
                BufferTooSmall,
                "the buffer holds {} bytes, and the packet has {length}",
                buffer.len()
            ));
        }
        let channel = on!(&mut self.transport, receive(buffer));
        Ok(Some(self.deliver(0..length, channel)))
    }

    /// When [`poll_transmit`](Self::poll_transmit) next has something.
    pub fn transmit_at_us(&self) -> u64 {
        match self.leaving.is_empty() && self.cx.game.has_details() {
            true => on!(&self.transport, transmit_at_us(&self.cx)),
            false => self.leaving.transmit_at_us(),
        }
    }

    pub fn poll_transmit(&mut self, datagram: &mut [u8]) -> Result<Option<Route>> {
        self.cx.polls_transmit = true;
        if !self.leaving.is_empty() {
            let route = self.leaving.poll_transmit(&mut self.cx, datagram)?;
            if route.is_some() || !self.leaving.is_empty() {
                return Ok(route);
            }
        }
        match self.cx.game.has_details() {
            true => on!(&mut self.transport, poll_transmit(&mut self.cx, datagram)),
            false => Ok(None),
        }
    }

    pub fn send_failed(&mut self, to: &Addr) {
        if let Some(index) = self.cx.game.endpoints.index_of(to) {
            self.cx.game.endpoints.current[index].send_failures += 1;
            on!(&mut self.transport, send_failed(&mut self.cx, index));
        }
    }

    pub fn acks_stalled(&mut self) {
        if self.cx.game.has_details() {
            on!(&mut self.transport, acks_stalled(&mut self.cx));
        }
    }
}

/// Time, updates and settings.
impl State {
    pub fn new(config: RouterConfig, policy: Box<dyn Policy>) -> Self {
        let (events, game) = (Events::new(), Match::new());
        Self {
            refresh: RefreshTimer::new(config.refresh_interval),
            cx: Context {
                config,
                policy,
                keepalive_payload: Vec::new(),
                events,
                polls_receive: false,
                polls_transmit: false,
                sockets: 0,
                now_us: 0,
                game,
            },
            transport: Chosen::new(),
            attention: Attention::default(),
            clock: Clock::default(),
            next_review_us: 0,
            resets: 0,
            leaving: Leaving::default(),
            last_relays: Vec::new(),
        }
    }

    /// Moves the clock on. This is all that the hot path pays for timers.
    #[inline]
    pub fn advance(&mut self, caller_us: u64) {
        let now_us = self.clock.to_own(caller_us);
        if (self.cx.now_us..self.next_review_us).contains(&now_us) {
            self.cx.now_us = now_us;
        } else {
            self.advance_far(caller_us);
        }
    }

    #[inline(never)]
    fn advance_far(&mut self, caller_us: u64) {
        let now_us = self.clock.follow(self.cx.now_us, caller_us, false);
        if now_us >= self.next_review_us {
            self.review_at(now_us);
        }
        self.cx.now_us = now_us;
    }

    /// Moves the clock on, and raises whatever events are due.
    pub fn review(&mut self, caller_us: u64) {
        let now_us = self.clock.follow(self.cx.now_us, caller_us, false);
        self.review_at(now_us);
    }

    #[inline(never)]
    fn review_at(&mut self, now_us: u64) {
        let pause_us = now_us - std::mem::replace(&mut self.cx.now_us, now_us);
        self.next_review_us = self.cx.now_us + REVIEW_INTERVAL_US;
        if pause_us >= SLEEP_US {
            self.start_afresh();
        }
        self.review_attention();
        self.review_health();
        if now_us.min(self.clock.to_own(self.attention.looked_us())) >= self.all_silent_at_us() {
            (self.cx.game.all_silent, self.cx.game.silent_us) = (true, now_us);
            self.cx.events.push(Event::AllSilent);
            self.refresh.request_now(self.cx.now_us);
        }
        self.review_status();
        if std::mem::take(&mut self.cx.game.progress.asks_backend) {
            self.refresh.request_now(self.cx.now_us);
        }
        if self.refresh.poll(self.cx.now_us) {
            self.cx.game.refresh_wanted = true;
            self.cx.events.push(Event::RefreshDue);
        }
    }

    fn review_attention(&mut self) {
        let (now_us, has_socket) = (self.cx.now_us, self.cx.sockets > 0);
        let since_us = self.attention.paused_since_us(self.clock.to_caller(now_us), has_socket);
        let was_paused = std::mem::replace(&mut self.attention.is_paused, since_us.is_some());
        if let Some(since_us) = since_us {
            on!(&mut self.transport, pause(self.clock.to_own(since_us)));
            // So that the first call that ends the pause comes here.
            self.next_review_us = now_us;
        } else if was_paused {
            on!(&mut self.transport, resume(now_us));
        }
    }

    fn review_status(&mut self) {
        if self.cx.game.has_details() {
            let condition = on!(&self.transport, condition(&self.cx));
            self.cx.review_status(condition);
        }
    }

    fn review_health(&mut self) {
        on!(&mut self.transport, review(&mut self.cx));
    }

    fn all_silent_at_us(&self) -> u64 {
        let timeout = self.cx.config.silence_timeout.filter(|_| !self.cx.game.all_silent);
        timeout.map_or(NEVER, |timeout| on!(&self.transport, all_silent_at_us(micros(timeout))))
    }

    /// A time of ours on the callers' clock.
    pub fn to_caller(&self, at_us: u64) -> u64 {
        if at_us == NEVER { NEVER } else { self.clock.to_caller(at_us) }
    }

    pub fn next_deadline_us(&self) -> u64 {
        let deadline_us = self.transmit_at_us().min(self.refresh.due_us()).min(self.all_silent_at_us());
        self.to_caller(deadline_us.min(on!(&self.transport, review_at_us())).max(self.cx.now_us))
    }

    /// Refuses details that would leave the game's packets less safe than the config demands, or than they are.
    fn check_mode(&mut self, details: &Details) -> Result<()> {
        let (config, is_direct, is_plain) =
            (&self.cx.config, details.token.is_empty(), details.session_key.is_none());
        if is_direct && config.refuse_direct {
            return Err(error!(
                DirectRefused,
                "the details have no token, and this router refuses direct mode"
            ));
        } else if is_plain && config.require_encryption {
            return Err(error!(
                InvalidInput,
                "the details have no SessionKey, and this router requires encryption"
            ));
        }
        let refusal = if is_direct && !self.cx.game.token.is_empty() {
            error!(
                DirectRefused,
                "the details have no token, and this match is relayed: reset the router first"
            )
        } else if is_plain && self.transport.is_native() {
            error!(
                InvalidInput,
                "the details have no SessionKey, and this match is encrypted: reset the router first"
            )
        } else {
            return Ok(());
        };
        // A refresh callback seldom looks at the result.
        self.cx.events.log(LogLevel::Warning, format_args!("refused an update: {refusal}"));
        Err(refusal)
    }

    pub fn update(&mut self, caller_us: u64, details: Details) -> Result<()> {
        self.check_mode(&details)?;
        let Details { endpoints, token, session_key, rate_limit, has_own_relays } = details;
        let max_datagram = frame::max_datagram(self.cx.config.mtu, endpoints.iter().all(Addr::is_ipv4));
        let (overhead, max_datagram) = Chosen::sizes(session_key, token.len(), max_datagram)?;
        if overhead + self.cx.keepalive_payload.len() > max_datagram {
            return Err(error!(
                InvalidInput,
                "a token of {} bytes and a keepalive payload of {} do not fit the MTU",
                token.len(),
                self.cx.keepalive_payload.len()
            ));
        }

        // A match's first details say which clock it runs on.
        let now_us = self.clock.follow(self.cx.now_us, caller_us, !self.cx.game.has_details());
        if !self.cx.game.has_details() {
            (self.attention.read_us, self.attention.deadline_us) = (caller_us, 0);
        }
        // A refresh that falls due right now is answered by this very update.
        self.refresh.on_update(now_us, &token, self.cx.game.all_silent, self.cx.game.has_own_relays);
        self.review_at(now_us);
        let (is_first, game) = (!self.cx.game.has_details(), &mut self.cx.game);
        if is_first {
            game.server = self.cx.config.server.unwrap_or(endpoints[0]);
            game.last_sent_us = now_us;
        }
        game.stated_limit = rate_limit;
        game.has_own_relays = session_key.is_some() || (has_own_relays && !token.is_empty());
        if is_first && !game.has_own_relays {
            game.rate = RateWindow::new();
        }
        game.endpoints.replace(now_us, &endpoints, now_us + micros(self.cx.config.removed_grace));
        game.healthy = game.endpoints.healthy();
        if game.token != token {
            game.progress.token_at_us = now_us;
        }
        (game.token, game.overhead, game.max_datagram) = (token, overhead, max_datagram);
        game.refresh_wanted = false;
        if session_key.is_some() {
            game.edge_bytes_per_second = 0;
        }
        self.cx.choose_rate_limit();
        if is_first && session_key.is_none() {
            let last = Last { relays: &self.last_relays, is_leaving: !self.leaving.is_empty() };
            self.transport = Chosen::Plain(Plain::new(&self.cx, self.resets as u8, last));
        }
        if let Some(remains) = self.transport.update(&mut self.cx, session_key, &endpoints) {
            self.leaving.push(&mut self.cx, remains);
        }
        self.cx.policy.set_endpoints(now_us, &endpoints);
        self.cx.events.withdraw_refresh();
        let mode = match session_key {
            Some(_) => "a native session by",
            None if self.cx.game.token.is_empty() => "direct to",
            None => "relayed by",
        };
        self.cx.events.log(LogLevel::Info, format_args!("details updated: {mode} {endpoints:?}"));
        self.review_health();
        self.review_status();
        Ok(())
    }

    /// For a refresh thread that is about to start. `Some(None)` turns the regular refreshes off.
    #[cfg(feature = "net")]
    pub fn start_refresh_timer(&mut self, caller_us: u64, interval: Option<Option<std::time::Duration>>) {
        let now_us = self.clock.follow(self.cx.now_us, caller_us, !self.cx.game.has_details());
        self.review_at(now_us);
        self.refresh.start(now_us, interval, !self.cx.game.has_details());
    }

    /// Returns the old policy, for the caller to drop once the lock is released.
    pub fn set_policy(&mut self, mut policy: Box<dyn Policy>) -> Box<dyn Policy> {
        if self.cx.game.has_details() {
            policy.set_endpoints(self.cx.now_us, &self.cx.game.endpoints.addrs());
        }
        std::mem::replace(&mut self.cx.policy, policy)
    }

    pub fn set_keepalive_payload(&mut self, payload: &[u8]) -> Result<()> {
        let (overhead, max_datagram) = match self.cx.game.has_details() {
            true => (self.cx.game.overhead, self.cx.game.max_datagram),
            false => (0, frame::max_datagram(self.cx.config.mtu, true)),
        };
        if overhead + payload.len() > max_datagram {
            return Err(frame::too_large(payload.len(), overhead, max_datagram));
        }
        self.cx.keepalive_payload = payload.to_vec();
        Ok(())
    }

    /// Forgets what was learned about the relays.
    pub fn start_afresh(&mut self) {
        if self.cx.game.has_details() {
            on!(&mut self.transport, start_afresh(self.cx.now_us));
            self.cx.policy.reset(self.cx.now_us);
        }
    }

    pub fn network_changed(&mut self) {
        self.start_afresh();
        self.review_health();
        // The relays may hold on to the old client address, and fresh details are the way out of that.
        self.refresh.request_now(self.cx.now_us);
        self.cx.game.sent_before_change = Some(self.cx.game.stats.packets_sent);
    }

    pub fn close(&mut self) {
        if self.cx.game.has_details() {
            on!(&mut self.transport, close(&mut self.cx));
            // Or refreshes would come ever sooner.
            self.cx.game.all_silent = false;
            self.review_status();
        }
    }

    /// A new socket on a router that was closed carries on as if it had not been.
    #[cfg(feature = "net")]
    pub fn count_socket(&mut self, change: isize) {
        self.cx.sockets = self.cx.sockets.saturating_add_signed(change);
        self.cx.polls_transmit = true;
        if change > 0 {
            on!(&mut self.transport, reopen(self.cx.now_us));
        }
    }

    pub fn reset(&mut self) {
        self.close();
        self.resets += 1;
        let used = self.cx.game.endpoints.current.iter().filter(|relay| relay.packets_sent > 0);
        for relay in used.map(|relay| relay.addr) {
            self.last_relays.retain(|&earlier| earlier != relay);
            self.last_relays.insert(0, relay);
        }
        self.last_relays.truncate(MAX_ENDPOINTS);
        self.start_afresh();
        self.refresh.stop();
        self.cx.events.clear();
        if self.cx.game.has_details() {
            self.cx.events.push(Event::StateChanged { state: ConnectionState::NoDetails, reason: None });
        }
        let remains = std::mem::replace(&mut self.transport, Chosen::new()).into_remains(&mut self.cx);
        let Match { rate, has_own_relays, .. } = std::mem::replace(&mut self.cx.game, Match::new());
        if has_own_relays {
            self.cx.game.rate = rate.into_last_second();
        }
        if let Some(remains) = remains {
            self.leaving.push(&mut self.cx, remains);
        }
    }

    pub fn status(&self) -> Status {
        let (game, relay) = (&self.cx.game, on!(&self.transport, relay_in_use()));
        let relay = relay
            .filter(|_| game.progress.state != ConnectionState::Closed)
            .map(|index| &game.endpoints.current[index]);
        Status {
            state: game.progress.state,
            reason: game.progress.reason,
            relay: relay.map(|relay| relay.addr),
            quality: relay.and_then(|relay| relay.quality),
            max_payload: on!(&self.transport, max_payload(&self.cx)),
        }
    }

    pub fn info(&self) -> Result<Info> {
        let game = &self.cx.game;
        game.require_details()?;
        Ok(Info {
            server: game.server,
            mode: if game.token.is_empty() { Mode::Direct } else { Mode::Relayed },
            native: self.transport.is_native(),
            native_version: on!(&self.transport, version()),
            overhead: game.overhead,
            max_payload: game.max_datagram - game.overhead,
            guaranteed_payload: (frame::max_datagram(self.cx.config.mtu, false).saturating_sub(MAX_OVERHEAD))
                .min(game.max_datagram - game.overhead),
            rate_limit: game.rate.limit(),
        })
    }
}
