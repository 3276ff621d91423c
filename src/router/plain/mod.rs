//! The plain transport, which is GameLift's wire: the token goes in front of each packet, and the policy picks the
//! relay. Nothing here allocates, but for an update.

mod health;
mod keepalive;
mod question;
mod routing;

use std::ops::Range;

use super::NEVER;
use super::backlog::Backlog;
use super::context::Context;
use super::frame::{self, Frame};
use super::packet::{Origin, Pick, Route};
use super::status::Condition;
use super::transport::Transport;
use crate::error::{Error, ErrorKind, Result};
use crate::policy::EndpointSet;
use crate::{Addr, Reason};
use health::Health;
use keepalive::{KEEPALIVE, Keepalives};
use question::{Limits, Question};
use routing::{choose, route};

/// GameLift closes a path on which nothing has passed for this long.
const PATH_IDLE_US: u64 = 30_000_000;
/// Its replies, and our gateway's, stop when the client has sent nothing for this long.
const CLIENT_IDLE_US: u64 = 60_000_000;

const FULL: Error = Error::fixed(&(
    ErrorKind::OverLimit,
    "128 KiB or 512 packets wait for the last match to end: send this one after poll_transmit",
));

/// What a new match must know of the router's last one.
pub(super) struct Last<'a> {
    /// It sent by these, or a match before it did.
    pub relays: &'a [Addr],
    pub is_leaving: bool,
}

#[derive(Default)]
pub(super) struct Plain {
    health: Health,
    /// The relay of the game's latest packet.
    in_use: Option<usize>,
    keepalives: Keepalives,
    question: Question,
    /// The game's packets wait here while the last match's datagrams or the first questions have yet to go.
    backlog: Option<Backlog>,
    /// The game has sent a packet in this match.
    pub has_begun: bool,
    /// The router has played another match, so until this one has begun, whatever comes is left from that.
    has_played: bool,
    has_heard: bool,
    /// It has heard the server, and no relay may still bring the last match's packets.
    is_settled: bool,
    is_closed: bool,
    owes_goodbye: bool,
}

impl Plain {
    /// `number` tells this match from the router's last few.
    pub fn new(cx: &Context, number: u8, last: Last) -> Self {
        let is_shared = |relay: &Addr| cx.polls_transmit && cx.game.endpoints.index_of(relay).is_some();
        let stale = last.relays.iter().copied().filter(is_shared).collect();
        let question = if cx.game.has_own_relays {
            Question::new(number, stale, cx.polls_transmit && !last.relays.is_empty())
        } else {
            Question::default()
        };
        let backlog = (last.is_leaving || question.due_us(false) == 0).then(Backlog::with_room);
        Self { question, backlog, has_played: !last.relays.is_empty(), ..Self::default() }
    }

    /// What it has yet to send, once it is closed.
    pub fn into_backlog(self, cx: &mut Context) -> Option<Backlog> {
        let mut backlog = self.backlog.unwrap_or_default();
        if self.owes_goodbye && cx.polls_transmit {
            let (index, goodbye) = (self.in_use.unwrap_or(0), self.question.goodbye());
            let route = route(cx, index, cx.game.token.len() + goodbye.len());
            backlog.push(route, &cx.game.token, &mut [&goodbye[..]].into_iter());
        }
        (backlog.len() > 0).then_some(backlog)
    }

    #[cfg(feature = "native")]
    pub fn cancel_goodbye(&mut self) {
        self.owes_goodbye = false;
    }

    pub fn update(&mut self, endpoints: &[Addr]) {
        self.in_use =
            self.in_use.and_then(|index| endpoints.iter().position(|&addr| addr == self.health.addr(index)));
        self.health.set_endpoints(endpoints);
        self.question.keep_relays(endpoints);
    }

    /// Takes note of a packet of the game's.
    #[inline(always)]
    fn plays(&mut self) {
        (self.has_begun, self.is_closed, self.owes_goodbye) = (true, false, false);
    }

    #[inline(always)]
    fn route_game_packet(&mut self, cx: &mut Context, index: usize, length: usize) -> Route {
        self.plays();
        self.in_use = Some(index);
        self.health.sent(cx, index);
        let mut route = route(cx, index, length);
        if cx.config.allow_duplicates
            && let Some(copy_to) = keepalive::probe_with_copy(cx, length)
        {
            (route.count, route.to[1]) = (2, copy_to);
        }
        route
    }

    fn route_picked(&mut self, cx: &mut Context, pick: &Pick, length: usize) -> Route {
        if let Some(index) = cx.game.endpoints.index_of(&pick.to) {
            return self.route_game_packet(cx, index, length);
        }
        // An update has removed its relay since.
        self.plays();
        cx.game.stats.packets_sent += 1;
        cx.game.stats.bytes_sent += length as u64;
        cx.charge(length - pick.token_len);
        Route { length, count: 1, to: [pick.to, Addr::default()] }
    }

    /// Puts a packet that may not go yet into the backlog.
    #[cold]
    #[inline(never)]
    fn keep(
        &mut self,
        cx: &mut Context,
        pick: Option<&Pick>,
        (payload, length): (&mut dyn Iterator<Item = &[u8]>, usize),
    ) -> Result<()> {
        let mut backlog = self.backlog.take_if(|backlog| backlog.has_room(length)).ok_or(FULL)?;
        if !cx.thins() {
            let (route, token) = match pick {
                Some(pick) => (self.route_picked(cx, pick, length), &pick.token[..pick.token_len]),
                None => {
                    let index = choose(cx);
                    (self.route_game_packet(cx, index, length), &*cx.game.token)
                }
            };
            backlog.push(route, token, payload);
        }
        self.backlog = Some(backlog);
        Ok(())
    }

    /// Whether a datagram is the server's, in this match. Until all relays have answered, any may not be.
    #[inline(never)]
    fn is_the_servers(&mut self, cx: &mut Context, relay: Option<usize>, datagram: &[u8]) -> bool {
        let addr = relay.map_or_else(Addr::default, |index| cx.game.endpoints.current[index].addr);
        // Our gateway sends keepalives back, and so does a server that echoes.
        if datagram == KEEPALIVE {
            return false;
        }
        if Question::is_answer(datagram) {
            self.question.read_answer(addr, datagram).inspect(|limits| heed(cx, limits));
            return false;
        }
        let is_too_early = self.has_played && !self.has_heard && cx.game.stats.packets_sent == 0;
        if self.question.refuses(cx.now_us, addr) || is_too_early {
            cx.game.stats.packets_refused += 1;
            return false;
        }
        (self.has_heard, self.is_settled) = (true, !self.question.has_stale_relays());
        true
    }

    /// The question, the packets that were kept, and the goodbye.
    #[cold]
    fn poll_rare(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        if !self.is_closed && cx.now_us >= self.question.due_us(self.has_begun) {
            let length = keepalive::write(cx, self.question.bytes(), datagram)?;
            let (relay, last_sent_us) = (self.question.ask(cx.now_us), cx.game.last_sent_us);
            let route = self.send_own(cx, relay, length);
            // The server does not get it, so it puts off no keepalive.
            cx.game.last_sent_us = last_sent_us;
            cx.game.stats.probes_sent += 1;
            return Ok(Some(route));
        }
        if let Some(backlog) = &mut self.backlog {
            match backlog.pop(datagram)? {
                Some(route) => return Ok(Some(route)),
                None => self.backlog = None,
            }
        }
        if self.owes_goodbye {
            let length = keepalive::write(cx, &self.question.goodbye(), datagram)?;
            self.owes_goodbye = false;
            return Ok(Some(self.send_own(cx, None, length)));
        }
        Ok(None)
    }

    /// Routes one of the library's own packets, by the relay in use unless it must take another.
    fn send_own(&self, cx: &mut Context, relay: Option<Addr>, length: usize) -> Route {
        let index = relay.and_then(|relay| cx.game.endpoints.index_of(&relay)).or(self.in_use);
        let index = index.unwrap_or_else(|| choose(cx));
        route(cx, index, length)
    }
}

impl Transport for Plain {
    #[inline(always)]
    fn outgoing(
        &mut self,
        cx: &mut Context,
        frame: &mut impl Frame,
        origin: Option<Origin>,
    ) -> Result<Route> {
        // A forwarder's game can't be told to send less, so IP fragments what is past the MTU.
        let max_datagram =
            if origin.is_none() { cx.game.max_datagram } else { frame::max_datagram(None, true) };
        let length = frame::write(frame, &cx.game.token, max_datagram)?;
        if self.backlog.is_some() {
            self.keep(cx, None, (&mut frame.parts(), length))?;
        } else if !cx.thins() {
            let index = choose(cx);
            return Ok(self.route_game_packet(cx, index, length));
        }
        Ok(Route::nowhere(length))
    }

    fn pick(&mut self, cx: &mut Context) -> usize {
        choose(cx)
    }

    fn frame(&mut self, cx: &mut Context, pick: &Pick, frame: &mut impl Frame) -> Result<Route> {
        let length = frame::write(frame, &pick.token[..pick.token_len], cx.game.max_datagram)?;
        if self.backlog.is_some() {
            self.keep(cx, Some(pick), (&mut frame.parts(), length))?;
        } else if !cx.thins() {
            return Ok(self.route_picked(cx, pick, length));
        }
        Ok(Route::nowhere(length))
    }

    #[inline(always)]
    fn incoming(
        &mut self,
        cx: &mut Context,
        relay: Option<usize>,
        datagram: &mut [u8],
    ) -> Option<(Range<usize>, u8)> {
        // The gateway's own datagrams are short.
        if (!self.is_settled || datagram.len() <= Question::ANSWER_LEN)
            && !self.is_the_servers(cx, relay, datagram)
        {
            return None;
        }
        if let Some(index) = relay {
            cx.heard_from(index);
            cx.policy.on_reply(cx.now_us, index);
        }
        self.health.heard(relay);
        self.keepalives.heard(cx);
        if cx.game.all_silent {
            // A silence that all relays shared says nothing against any one of them.
            self.health.forget(cx.game.healthy);
            cx.end_silence();
        }
        Some((0..datagram.len(), 0))
    }

    fn transmit_at_us(&self, cx: &Context) -> u64 {
        match self {
            Self { owes_goodbye: true, .. } | Self { backlog: Some(_), .. } => 0,
            Self { is_closed: true, .. } => NEVER,
            _ => self.keepalives.due_us(cx, self.has_begun).min(self.question.due_us(self.has_begun)),
        }
    }

    #[inline]
    fn poll_transmit(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        if (self.owes_goodbye || self.backlog.is_some() || cx.now_us >= self.question.due_us(self.has_begun))
            && let Some(route) = self.poll_rare(cx, datagram)?
        {
            return Ok(Some(route));
        }
        if self.is_closed { Ok(None) } else { self.keepalives.poll(cx, self.has_begun, datagram) }
    }

    fn review(&mut self, cx: &mut Context) {
        let (benched, trusts_policy) = (cx.policy.benched(), cx.policy.judges_alone());
        let is_healthy =
            |&index: &usize| !benched.contains(index) && (trusts_policy || !self.health.is_down(cx, index));
        cx.set_healthy((0..cx.game.endpoints.current.len()).filter(is_healthy).collect());
    }

    fn condition(&self, cx: &Context) -> Condition {
        let sent_us = cx.game.last_sent_us;
        let passed_us = if cx.game.has_own_relays { NEVER } else { sent_us.max(cx.game.last_heard_us) };
        let closes_at_us = (sent_us + CLIENT_IDLE_US).min(passed_us.saturating_add(PATH_IDLE_US));
        let is_idle =
            self.has_begun && !self.is_closed && !cx.game.token.is_empty() && cx.now_us >= closes_at_us;
        let reason = is_idle.then_some(Reason::PathIdle);
        Condition { is_closed: self.is_closed, works: self.has_heard && !is_idle, reason }
    }

    fn relay_in_use(&self) -> Option<usize> {
        self.in_use
    }

    fn close(&mut self, cx: &mut Context) {
        self.owes_goodbye |= self.has_begun && !self.is_closed && cx.game.has_own_relays;
        self.is_closed = true;
        self.start_afresh(cx.now_us);
    }

    #[cfg(feature = "net")]
    fn reopen(&mut self, _: u64) {
        (self.is_closed, self.owes_goodbye) = (false, false);
    }

    #[cfg(feature = "net")]
    fn is_leaving(&self) -> bool {
        self.owes_goodbye || self.backlog.is_some()
    }

    fn pause(&mut self, since_us: u64) {
        self.start_afresh(since_us);
    }

    fn resume(&mut self, now_us: u64) {
        self.start_afresh(now_us);
    }

    fn all_silent_at_us(&self, timeout_us: u64) -> u64 {
        self.health.all_silent_at_us(timeout_us)
    }

    fn send_failed(&mut self, cx: &mut Context, relay: usize) {
        cx.policy.on_send_failed(cx.now_us, relay);
    }

    fn acks_stalled(&mut self, cx: &mut Context) {
        cx.policy.on_acks_stalled(cx.now_us);
    }

    fn start_afresh(&mut self, _: u64) {
        self.health.heard(None);
        self.health.forget(EndpointSet(u64::MAX));
    }
}

fn heed(cx: &mut Context, limits: &Limits) {
    cx.game.told_limit = Some(limits.packets_per_second);
    cx.game.edge_bytes_per_second = limits.edge_bytes_per_second;
    let excess = cx.choose_rate_limit();
    (0..excess).for_each(|_| cx.count_excess());
    cx.game.rate.cap_savings(cx.now_us, limits.saved_packets.into());
}
