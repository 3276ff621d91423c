//! The native transport: it puts the token in front of what the protocol's client writes, and reports what that
//! client knows as the router's events and statistics. Nothing here allocates, but for an update or a new connection.

mod connections;
mod leaving;

use std::iter;
use std::ops::Range;

use relaykit_proto::client::{self, Arrival, Outgoing, RateLimit, Refused};
use relaykit_proto::recovery::NoRoom;
use relaykit_proto::wire::{
    Finding, Key, LARGE_DATAGRAM, MAX_PAYLOAD, Prefix, UP_OVERHEAD, VERSION, Verdict,
};

use super::context::{Context, KEEPALIVE_US};
use super::frame::{self, Frame, Gathered};
use super::status::Condition;
use super::transport::Transport;
use super::{NEVER, Origin};
use crate::details::SessionKey;
use crate::error::{Error, ErrorKind, Result, error};
use crate::policy::micros;
use crate::{Addr, CloseReason, Event, MAX_NATIVE_PAYLOAD, MAX_OVERHEAD, Quality, Reason, Route};
use connections::Connections;
pub(super) use leaving::Leaving;

const _: () = assert!(MAX_NATIVE_PAYLOAD == MAX_PAYLOAD);

/// Fewer unanswered packets than this say nothing of the server.
const MIN_UNANSWERED: u32 = 3;

const OVER_RATE: Error =
    Error::fixed(&(ErrorKind::OverLimit, "the packet is past the gateway's rate limit: see budget"));
const FULL: Error = Error::fixed(&(
    ErrorKind::OverLimit,
    "1 MiB or 4,096 packets wait to be sent: send this one when some have gone",
));
const BARRED: Error =
    Error::fixed(&(ErrorKind::Closed, "the player was replaced or kicked: reset the router to play again"));

pub struct Native {
    connections: Connections,
    /// The token, and room for a packet.
    datagram: Vec<u8>,
    /// Why the last session ended, until the next is open.
    ended: Option<CloseReason>,
    /// How many packets the game has sent since the server's last, and since when.
    unanswered: (u32, u64),
}

impl Native {
    /// The overhead and the longest datagram, from those of a plain session with the same token.
    pub fn sizes(token_len: usize, max_datagram: usize) -> Result<(usize, usize)> {
        match token_len + UP_OVERHEAD {
            overhead @ ..=MAX_OVERHEAD => Ok((overhead, max_datagram.min(overhead + MAX_PAYLOAD))),
            _ => Err(error!(InvalidInput, "a token of {token_len} bytes is too long for a native session")),
        }
    }

    pub fn new(cx: &Context, key: SessionKey, endpoints: &[Addr], was_plain: bool) -> Self {
        let mut datagram = vec![0; MAX_OVERHEAD + LARGE_DATAGRAM];
        datagram[..cx.game.token.len()].copy_from_slice(&cx.game.token);
        let connections = Connections::new(cx, Key(key.0), endpoints, was_plain);
        Self { connections, datagram, ended: None, unanswered: (0, 0) }
    }

    pub fn update(&mut self, cx: &Context, key: SessionKey, endpoints: &[Addr]) {
        self.datagram[..cx.game.token.len()].copy_from_slice(&cx.game.token);
        self.connections.update(cx, Key(key.0), endpoints);
    }

    /// Probes keep the session alive, so a keepalive is only for a server that expects the game's own.
    fn keepalive_at_us(&self, cx: &Context) -> u64 {
        let lead = self.connections.lead();
        let is_wanted = !cx.keepalive_payload.is_empty() && lead.is_established() && !lead.is_leaving();
        cx.keepalive_at_us(cx.game.last_sent_us + KEEPALIVE_US).filter(|_| is_wanted).unwrap_or(NEVER)
    }

    /// Passes on a connection's counts and events.
    #[inline]
    fn report(&mut self, cx: &mut Context, index: usize) {
        let (counts, stats) = (self.connections.all[index].client.take_counts(), &mut cx.game.stats);
        stats.probes_sent += counts.probes;
        stats.packets_resent += counts.resent;
        stats.packets_repaired += counts.repaired;
        stats.packets_given_up += counts.given_up;
        stats.packets_refused += counts.refused;
        while let Some(event) = self.connections.all[index].client.poll_event() {
            self.pass_event(cx, event, index == 0);
        }
    }

    #[cold]
    fn pass_event(&mut self, cx: &mut Context, event: client::Event, leads: bool) {
        let event = match event {
            client::Event::Disconnected => Event::Disconnected,
            client::Event::Resumed { missed } => {
                cx.game.stats.packets_missed += u64::from(missed);
                Event::Resumed { missed }
            }
            client::Event::Closed(verdict) => Event::Closed(match verdict {
                Verdict::Restarted => CloseReason::GatewayRestarted,
                Verdict::Replaced => CloseReason::Replaced,
                Verdict::Overflowed => CloseReason::Resynchronise,
                Verdict::OtherServer => CloseReason::ServerChanged,
                Verdict::TimedOut | Verdict::NotYet => CloseReason::TimedOut,
            }),
            client::Event::Kicked => Event::Closed(CloseReason::Kicked),
        };
        if let Event::Closed(CloseReason::Replaced | CloseReason::Kicked) = event {
            self.connections.clients().for_each(|client| client.bar(cx.now_us));
        } else if !leads {
            return;
        }
        cx.events.push(event);
        if let Event::Closed(reason) = event {
            self.ended = Some(reason);
            // The next session may be open before anybody looks.
            cx.review_status(self.condition(cx));
        }
    }

    fn server_silent_at_us(&self, cx: &Context) -> u64 {
        let timeout = cx.config.silence_timeout.filter(|_| self.unanswered.0 >= MIN_UNANSWERED);
        timeout.map_or(NEVER, |timeout| self.unanswered.1 + micros(timeout))
    }

    fn publish_quality(&self, cx: &mut Context, index: usize) {
        let relay = &self.connections.lead().relays()[index];
        let (round_trip_us, jitter_us) =
            (relay.round_trip.median_us as u32, relay.round_trip.jitter_us as u32);
        let quality = Quality { round_trip_us, jitter_us, loss: relay.loss() };
        cx.game.endpoints.current[index].quality = relay.round_trip.is_known().then_some(quality);
    }
}

impl Transport for Native {
    #[inline(never)]
    fn outgoing(
        &mut self,
        cx: &mut Context,
        frame: &mut impl Frame,
        origin: Option<Origin>,
    ) -> Result<Route> {
        // Even if this packet is refused, its socket must not get what comes for the channel's last one.
        let index = origin.map_or(0, |origin| self.connections.of_origin(cx, origin));
        let (overhead, len) = (cx.game.overhead, frame.payload_len());
        if len > MAX_PAYLOAD {
            return Err(error!(
                PayloadTooLarge,
                "the payload is {len} bytes: a native session carries {MAX_PAYLOAD}"
            ));
        }
        let length = (overhead + len).min(cx.game.max_datagram);
        frame.require(overhead, length)?;
        if cx.is_over_limit() {
            return if cx.config.thin_excess { Ok(Route::nowhere(length)) } else { Err(OVER_RATE) };
        }
        self.connections.notice_fork(cx.now_us);
        let (client, mut routed) = (&mut self.connections.all[index].client, Ok(Route::nowhere(length)));
        frame.replace(|frame, room| {
            match client.send(cx.now_us, frame.parts(), packet_room(&mut self.datagram, cx, room)) {
                Ok(sent) => {
                    let route = route(cx, sent?);
                    routed = Ok(route);
                    Some(&self.datagram[..route.length])
                }
                Err(refused) => {
                    routed = Err(refused);
                    None
                }
            }
        });
        self.report(cx, index);
        let route = routed.map_err(|refused| if refused == Refused::Full { FULL } else { BARRED })?;
        cx.charge(len);
        if index == 0 {
            let (count, since_us) = self.unanswered;
            self.unanswered = (count.saturating_add(1), if count == 0 { cx.now_us } else { since_us });
        }
        Ok(route)
    }

    fn pick(&mut self, _: &mut Context) -> usize {
        self.connections.lead().primary()
    }

    #[inline(never)]
    fn incoming(
        &mut self,
        cx: &mut Context,
        relay: Option<usize>,
        datagram: &mut [u8],
    ) -> Option<(Range<usize>, u8)> {
        let index = Prefix::of(datagram).and_then(|it| self.connections.on_channel(it.channel)).unwrap_or(0);
        let connection = &mut self.connections.all[index];
        let Some(arrival) = connection.client.receive(cx.now_us, relay, datagram) else {
            self.report(cx, index);
            return None;
        };
        relay.inspect(|&relay| cx.heard_from(relay));
        if cx.game.all_silent && arrival != Arrival::Stale {
            cx.end_silence();
        }
        let channel = connection.channel;
        if arrival == Arrival::Stale {
            // It may have been a challenge.
            connection.client.take_rate_limit().inspect(|&told| heed(cx, told));
        } else if arrival != Arrival::Fresh || connection.client.inbox.next_len().is_some() {
            connection.carried(cx.now_us);
            self.unanswered.0 = 0;
        }
        self.report(cx, index);
        if let Arrival::Game(range) = arrival {
            return Some((range, channel));
        }
        relay.inspect(|&relay| self.publish_quality(cx, relay));
        None
    }

    #[inline]
    fn waiting(&self) -> Option<usize> {
        self.connections.all.iter().find_map(|connection| connection.client.inbox.next_len())
    }

    fn receive(&mut self, buffer: &mut [u8]) -> u8 {
        let found = self.connections.all.iter_mut().find(|it| it.client.inbox.next_len().is_some());
        found.map_or(0, |connection| {
            connection.client.inbox.pop(buffer);
            connection.channel
        })
    }

    #[inline]
    fn must_be_drained(&self, cx: &Context) -> bool {
        let inbox = &self.connections.lead().inbox;
        inbox.next_len().is_some() && !(cx.polls_receive && inbox.has_room())
    }

    fn version(&self) -> Option<u8> {
        self.connections.lead().is_established().then_some(VERSION)
    }

    fn transmit_at_us(&self, cx: &Context) -> u64 {
        self.connections
            .all
            .iter()
            .map(|it| it.client.transmit_at_us())
            .fold(self.keepalive_at_us(cx), u64::min)
    }

    #[inline(never)]
    fn poll_transmit(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        if cx.now_us < self.transmit_at_us(cx) {
            return Ok(None);
        }
        self.connections.notice_fork(cx.now_us);
        // The last tenth is for the game's new packets.
        let budget = cx.budget().map_or(usize::MAX, |left| left as usize * 9 / 10);
        for index in 0..self.connections.all.len() {
            let out = packet_room(&mut self.datagram, cx, datagram.len());
            let own = self.connections.all[index].client.poll_transmit(cx.now_us, budget, out);
            self.report(cx, index);
            let own = own.map_err(|NoRoom(len)| {
                frame::too_small("buffer", datagram.len(), cx.game.token.len() + len)
            })?;
            if let Some(route) = own.map(|own| route(cx, own)) {
                datagram[..route.length].copy_from_slice(&self.datagram[..route.length]);
                return Ok(Some(route));
            }
        }
        if cx.now_us < self.keepalive_at_us(cx) {
            return Ok(None);
        }
        let payload = std::mem::take(&mut cx.keepalive_payload);
        let route = self.outgoing(cx, &mut Gathered { parts: iter::once(&payload[..]), datagram }, None);
        cx.keepalive_payload = payload;
        cx.game.stats.keepalives_sent += u64::from(route.is_ok());
        if route.as_ref().is_err_and(|error| error.kind() == ErrorKind::OverLimit) {
            // The packets that are in its way do its job.
            (cx.game.last_sent_us, cx.game.sent_before_change) = (cx.now_us, None);
            return Ok(None);
        }
        route.map(Some)
    }

    fn review_at_us(&self) -> u64 {
        self.connections.lead().timeout_at_us()
    }

    fn review(&mut self, cx: &mut Context) {
        self.connections.review(cx.now_us);
        for index in 0..self.connections.all.len() {
            self.connections.all[index].client.handle_timeout(cx.now_us);
            self.report(cx, index);
        }
        let lead = self.connections.lead();
        if lead.is_connected() {
            self.ended = None;
        }
        // While no relay works, the server is not to blame.
        if lead.silent_since_us().is_some() || lead.is_closed() {
            self.unanswered.0 = 0;
        }
        let relays = lead.relays();
        cx.set_healthy((0..relays.len()).filter(|&index| !relays[index].is_down).collect());
        (0..relays.len()).for_each(|index| self.publish_quality(cx, index));
    }

    fn condition(&self, cx: &Context) -> Condition {
        let lead = self.connections.lead();
        let is_closed = lead.is_closed() || lead.is_leaving();
        let told = lead.finding(cx.now_us).filter(|_| !is_closed).and_then(|finding| match finding {
            Finding::TokenExpired => Some(Reason::TokenExpired),
            Finding::SeatEnded => Some(Reason::SeatEnded),
            Finding::Full => Some(Reason::GatewayFull),
            Finding::Draining => Some(Reason::GatewayDraining),
            Finding::ServerForbidden => Some(Reason::ServerForbidden),
            Finding::ServerUnreachable => Some(Reason::ServerUnreachable),
            Finding::OtherVersion => Some(Reason::OtherVersion),
            _ => None,
        });
        let works = lead.is_connected() && told.is_none();
        let reason = match self.ended {
            _ if told.is_some() => told,
            // If the next session meets only silence, that is the reason, and not the end of the last.
            Some(ended) if is_closed || !cx.game.all_silent => Some(Reason::Closed(ended)),
            _ if is_closed || !works || cx.game.all_silent => None,
            _ => (cx.now_us >= self.server_silent_at_us(cx)).then_some(Reason::ServerSilent),
        };
        Condition { is_closed, works, reason }
    }

    fn relay_in_use(&self) -> Option<usize> {
        self.version().map(|_| self.connections.lead().primary())
    }

    fn max_payload(&self, _: &Context) -> usize {
        MAX_PAYLOAD
    }

    fn close(&mut self, cx: &mut Context) {
        self.ended.take_if(|_| !self.connections.lead().is_closed());
        self.connections.clients().for_each(|client| client.leave(cx.now_us));
    }

    #[cfg(feature = "net")]
    fn reopen(&mut self, now_us: u64) {
        self.connections.all[0].client.stay(now_us);
    }

    #[cfg(feature = "net")]
    fn is_leaving(&self) -> bool {
        self.connections.all.iter().any(|connection| connection.client.is_leaving())
    }

    fn all_silent_at_us(&self, timeout_us: u64) -> u64 {
        self.connections.lead().silent_since_us().map_or(NEVER, |since_us| since_us + timeout_us)
    }

    fn send_failed(&mut self, cx: &mut Context, relay: usize) {
        self.connections.clients().for_each(|client| client.send_failed(cx.now_us, relay));
    }

    fn pause(&mut self, since_us: u64) {
        self.unanswered.0 = 0;
        self.connections.clients().for_each(|client| client.pause(since_us));
    }

    fn resume(&mut self, now_us: u64) {
        self.connections.clients().for_each(|client| client.resume(now_us));
    }

    #[cfg(feature = "net")]
    fn abandon(&mut self, channel: u8) {
        self.connections.abandon(channel);
    }

    fn start_afresh(&mut self, now_us: u64) {
        self.connections.clients().for_each(|client| client.network_changed(now_us));
    }
}

#[cold]
fn heed(cx: &mut Context, told: RateLimit) {
    let limit = if let RateLimit::PerSecond { limit, .. } = told { limit.into() } else { 0 };
    cx.game.told_limit = Some(limit);
    cx.choose_rate_limit();
    match told {
        RateLimit::Saved(packets) => cx.game.rate.cap_savings(cx.now_us, packets),
        RateLimit::PerSecond { paced, interval_us, .. } => cx.game.rate.book(cx.now_us, paced, interval_us),
    }
}

/// The part of `datagram` after the token, if the whole may have `room` bytes.
#[inline]
fn packet_room<'a>(datagram: &'a mut [u8], cx: &Context, room: usize) -> &'a mut [u8] {
    let end = room.clamp(cx.game.token.len(), datagram.len());
    &mut datagram[cx.game.token.len()..end]
}

#[inline]
fn route(cx: &mut Context, Outgoing { len, by, copy_by }: Outgoing) -> Route {
    let mut route = Route::nowhere(cx.game.token.len() + len);
    for index in iter::once(by).chain(copy_by) {
        route.to[route.count] = cx.count_sent(index, route.length);
        route.count += 1;
    }
    route
}
