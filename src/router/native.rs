//! The native transport: it puts the token in front of what the protocol's client writes, and reports what that
//! client knows as the router's events and statistics. Nothing here allocates, but for an update.

use std::hash::{BuildHasher, RandomState};
use std::iter;
use std::ops::Range;

use relaykit_proto::client::{self, Arrival, Client, Outgoing, Purpose, Sent};
use relaykit_proto::wire::{Key, MAX_PAYLOAD, UP_OVERHEAD, Verdict};

use super::NEVER;
use super::context::Context;
use super::frame::{self, Frame, Gathered, Mtu};
use super::transport::Transport;
use crate::details::SessionKey;
use crate::error::{Result, error};
use crate::{Addr, CloseReason, Event, MAX_OVERHEAD, Quality, Route};

pub(super) struct Native {
    client: Client<Addr>,
    /// The token, and the header of the datagram being framed.
    prefix: Vec<u8>,
}

impl Native {
    /// The overhead and the longest datagram, from those of a plain session with the same token.
    pub fn sizes(token_len: usize, max_datagram: usize) -> Result<(usize, usize)> {
        match token_len + UP_OVERHEAD {
            overhead @ ..=MAX_OVERHEAD => Ok((overhead, max_datagram.min(overhead + MAX_PAYLOAD))),
            _ => Err(error!(InvalidInput, "a token of {token_len} bytes is too long for a native session")),
        }
    }

    pub fn new(cx: &Context, key: SessionKey) -> Self {
        let random = RandomState::new();
        let entropy = u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1));
        let client = Client::new(cx.now_us, Key(key.0), entropy.to_be_bytes(), cx.config.redundant);
        Self { client, prefix: Vec::with_capacity(2 * MAX_OVERHEAD) }
    }

    pub fn update(&mut self, now_us: u64, key: SessionKey, endpoints: &[Addr]) {
        self.client.update(now_us, Key(key.0), endpoints);
    }

    /// Probes keep the session alive, so a keepalive is only for a server that expects the game's own.
    fn keepalive_at_us(&self, cx: &Context) -> u64 {
        let is_wanted = !cx.keepalive_payload.is_empty() && self.client.is_established();
        cx.keepalive_at_us().filter(|_| is_wanted).unwrap_or(NEVER)
    }

    #[inline]
    fn pass_events(&mut self, cx: &mut Context) {
        while let Some(event) = self.client.poll_event() {
            cx.events.push(match event {
                client::Event::Disconnected => Event::Disconnected,
                client::Event::Resumed { missed } => {
                    cx.game.stats.packets_missed += u64::from(missed);
                    Event::Resumed { missed }
                }
                client::Event::Closed(Verdict::Restarted) => Event::Closed(CloseReason::GatewayRestarted),
                client::Event::Closed(Verdict::Replaced) => Event::Closed(CloseReason::Replaced),
                client::Event::Closed(Verdict::Overflowed) => Event::Closed(CloseReason::Resynchronise),
                client::Event::Closed(Verdict::TimedOut | Verdict::NotYet) => {
                    Event::Closed(CloseReason::TimedOut)
                }
            });
        }
    }

    fn publish_quality(&self, cx: &mut Context, index: usize) {
        let relay = &self.client.relays()[index];
        let (round_trip_us, jitter_us) =
            (relay.round_trip.median_us as u32, relay.round_trip.jitter_us as u32);
        let quality = Quality { round_trip_us, jitter_us, loss: relay.loss() };
        cx.game.endpoints.current[index].quality = relay.round_trip.is_known().then_some(quality);
    }
}

impl Transport for Native {
    #[inline(never)]
    fn outgoing<'p>(&mut self, cx: &mut Context, frame: &mut impl Frame<'p>, mtu: Mtu) -> Result<Route> {
        let (overhead, len) = (cx.game.overhead, frame.payload_len());
        if len > MAX_PAYLOAD {
            return Err(error!(
                PayloadTooLarge,
                "the payload is {len} bytes: a native session carries {MAX_PAYLOAD}"
            ));
        }
        if mtu == Mtu::Enforce && overhead + len > cx.game.max_datagram {
            return Err(frame::too_large(len, overhead, cx.game.max_datagram));
        }
        let length = write(&mut self.prefix, cx, &self.client.header(frame.parts()), frame)?;
        if cx.thins() {
            return Ok(Route::nowhere(length));
        }
        cx.charge();
        let sent = self.client.send(cx.now_us, frame.parts());
        Ok(route(cx, sent, length))
    }

    fn pick(&mut self, _: &mut Context) -> usize {
        self.client.primary()
    }

    #[inline(never)]
    fn incoming(&mut self, cx: &mut Context, relay: Option<usize>, datagram: &[u8]) -> Option<Range<usize>> {
        let arrival = self.client.receive(cx.now_us, relay, datagram)?;
        relay.inspect(|&index| cx.heard_from(index));
        if cx.game.all_silent && arrival != Arrival::Stale {
            cx.end_silence();
        }
        self.pass_events(cx);
        if let Arrival::Game(range) = arrival {
            return Some(range);
        }
        relay.inspect(|&index| self.publish_quality(cx, index));
        None
    }

    fn transmit_at_us(&self, cx: &Context) -> u64 {
        self.client.transmit_at_us().min(self.keepalive_at_us(cx))
    }

    #[inline(never)]
    fn poll_transmit(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        if cx.now_us < self.transmit_at_us(cx) {
            return Ok(None);
        }
        // The last tenth is for the game's new packets.
        let budget = cx.game.rate.remaining(cx.now_us).map_or(usize::MAX, |left| left as usize * 9 / 10);
        let own = self.client.poll_transmit(cx.now_us, budget, |header, parts| {
            write(&mut self.prefix, cx, header, &mut Gathered { parts: parts.iter().copied(), datagram })
        })?;
        if let Some(Outgoing { written: length, sent, purpose }) = own {
            cx.game.stats.packets_resent += u64::from(purpose == Purpose::Resend);
            cx.game.stats.probes_sent += u64::from(purpose == Purpose::Probe);
            return Ok(Some(route(cx, sent, length)));
        }
        if cx.now_us < self.keepalive_at_us(cx) {
            return Ok(None);
        }
        let payload = std::mem::take(&mut cx.keepalive_payload);
        let route =
            self.outgoing(cx, &mut Gathered { parts: iter::once(&payload[..]), datagram }, Mtu::Enforce);
        cx.keepalive_payload = payload;
        cx.game.stats.keepalives_sent += u64::from(route.is_ok());
        route.map(Some)
    }

    fn review_at_us(&self) -> u64 {
        self.client.timeout_at_us()
    }

    fn review(&mut self, cx: &mut Context) {
        self.client.handle_timeout(cx.now_us);
        self.pass_events(cx);
        let relays = self.client.relays();
        cx.set_healthy((0..relays.len()).filter(|&index| !relays[index].is_down).collect());
        (0..relays.len()).for_each(|index| self.publish_quality(cx, index));
    }

    fn all_silent_at_us(&self, timeout_us: u64) -> u64 {
        self.client.silent_since_us().map_or(NEVER, |since_us| since_us + timeout_us)
    }

    fn send_failed(&mut self, cx: &mut Context, relay: usize) {
        self.client.send_failed(cx.now_us, relay);
    }

    #[cfg(feature = "net")]
    fn has_unread(&mut self, now_us: u64) {
        self.client.has_unread(now_us);
    }

    fn start_afresh(&mut self, now_us: u64) {
        self.client.network_changed(now_us);
    }
}

fn write<'p>(prefix: &mut Vec<u8>, cx: &Context, header: &[u8], frame: &mut impl Frame<'p>) -> Result<usize> {
    prefix.clear();
    prefix.extend_from_slice(&cx.game.token);
    prefix.extend_from_slice(header);
    frame::write(frame, prefix, usize::MAX)
}

#[inline]
fn route(cx: &mut Context, sent: Sent, length: usize) -> Route {
    let mut route = Route::nowhere(length);
    for index in sent.by.into_iter().chain(sent.copy_by) {
        route.to[route.count] = cx.count_sent(index, length);
        route.count += 1;
    }
    route
}
