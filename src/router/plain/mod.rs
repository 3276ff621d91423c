//! The plain transport, which is GameLift's wire: the token goes in front of each packet, and the policy picks the
//! relay. Nothing here allocates, but for an update.

mod health;
mod keepalive;
mod routing;

use std::ops::Range;

use super::NEVER;
use super::context::Context;
use super::frame::{self, Frame};
use super::packet::{Origin, Pick, Route};
use super::status::Condition;
use super::transport::Transport;
use crate::error::Result;
use crate::policy::EndpointSet;
use crate::{Addr, Reason};
use health::Health;
use keepalive::{KEEPALIVE, Keepalives};
use routing::{choose, route};

/// GameLift closes a path on which nothing has passed for this long.
const PATH_IDLE_US: u64 = 30_000_000;
/// Its replies, and our gateway's, stop when the client has sent nothing for this long.
const CLIENT_IDLE_US: u64 = 60_000_000;

#[derive(Default)]
pub(super) struct Plain {
    health: Health,
    /// The relay of the game's latest packet.
    in_use: Option<usize>,
    keepalives: Keepalives,
    /// The game has sent a packet in this match.
    pub has_begun: bool,
    /// The router has played another match, so until this one has begun, whatever comes is left from that.
    has_played: bool,
    has_heard: bool,
    is_closed: bool,
    owes_goodbye: bool,
}

impl Plain {
    pub fn new(has_played: bool) -> Self {
        Self { has_played, ..Self::default() }
    }

    pub fn update(&mut self, endpoints: &[Addr]) {
        self.in_use =
            self.in_use.and_then(|index| endpoints.iter().position(|&addr| addr == self.health.addr(index)));
        self.health.set_endpoints(endpoints);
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
        if cx.thins() {
            return Ok(Route::nowhere(length));
        }
        let index = choose(cx);
        Ok(self.route_game_packet(cx, index, length))
    }

    fn pick(&mut self, cx: &mut Context) -> usize {
        choose(cx)
    }

    fn frame(&mut self, cx: &mut Context, pick: &Pick, frame: &mut impl Frame) -> Result<Route> {
        let length = frame::write(frame, &pick.token[..pick.token_len], cx.game.max_datagram)?;
        if cx.thins() {
            return Ok(Route::nowhere(length));
        }
        if let Some(index) = cx.game.endpoints.index_of(&pick.to) {
            return Ok(self.route_game_packet(cx, index, length));
        }
        // An update has removed its relay since.
        self.plays();
        cx.game.stats.packets_sent += 1;
        cx.game.stats.bytes_sent += length as u64;
        cx.charge();
        Ok(Route { length, count: 1, to: [pick.to, Addr::default()] })
    }

    #[inline(always)]
    fn incoming(
        &mut self,
        cx: &mut Context,
        relay: Option<usize>,
        datagram: &mut [u8],
    ) -> Option<(Range<usize>, u8)> {
        // Our gateway sends keepalives back, and so does a server that echoes.
        if datagram == KEEPALIVE {
            return None;
        }
        if !self.has_heard {
            if self.has_played && cx.game.stats.packets_sent == 0 {
                cx.game.stats.packets_refused += 1;
                return None;
            }
            self.has_heard = true;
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
            Self { owes_goodbye: true, .. } => 0,
            Self { is_closed: true, .. } => NEVER,
            _ => self.keepalives.due_us(cx, self.has_begun),
        }
    }

    fn poll_transmit(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        if self.owes_goodbye {
            let route = keepalive::goodbye(cx, self.in_use, datagram)?;
            self.owes_goodbye = false;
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
        self.owes_goodbye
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
