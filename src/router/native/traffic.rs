//! Packets out and packets in. Nothing here allocates.

use relaykit_wire::{Down, DownBody, Header, MAX_PAYLOAD, Packet, Probe, UpBody};

use super::life::Phase;
use super::{Host, Native};
use crate::error::{Result, error};
use crate::policy::micros;
use crate::router::frame::{self, Frame, Gathered, Mtu};
use crate::router::{NEVER, RouterConfig};
use crate::{Addr, Route};

impl Native {
    #[inline(never)]
    pub fn outgoing<'p>(&mut self, host: &mut Host, frame: &mut impl Frame<'p>, mtu: Mtu) -> Result<Route> {
        let (overhead, len) = (host.game.overhead, frame.payload_len());
        let max_datagram = if mtu == Mtu::Enforce { host.game.max_datagram } else { overhead + MAX_PAYLOAD };
        if len > MAX_PAYLOAD {
            return Err(error!(
                PayloadTooLarge,
                "the payload is {len} bytes: a native session carries {MAX_PAYLOAD}"
            ));
        }
        if overhead + len > max_datagram {
            return Err(frame::too_large(len, overhead, max_datagram));
        }
        let length = self.write(host, UpBody::Game { message: self.link.next_message }, frame)?;
        if host.game.thins(host.now_us, host.config, host.events) {
            return Ok(Route::nowhere(length));
        }
        if self.phase == Phase::Closed {
            self.greet(host.now_us);
        }
        let message = self.link.next_message;
        self.link.next_message = message.saturating_add(1);
        host.game.charge(host.now_us, host.events);
        if self.phase.is_established() {
            let (packet, route) = self.dispatch(host, length);
            self.inputs.push(host.now_us, message, Some(packet), frame.parts());
            return Ok(route);
        }
        if self.phase == Phase::Greeting {
            self.inputs.push(host.now_us, message, None, frame.parts());
        }
        Ok(Route::nowhere(length))
    }

    /// `relay` is `None` for one that a refresh has removed. Returns where the game's bytes start, if it has any.
    #[inline(never)]
    pub fn incoming(&mut self, host: &mut Host, relay: Option<usize>, datagram: &[u8]) -> Option<usize> {
        host.game.stats.packets_received += 1;
        host.game.stats.bytes_received += datagram.len() as u64;
        let packet = Packet::<Down>::parse(datagram).filter(|packet| match packet.header.body {
            _ if self.phase.is_over() => false,
            // The egress has no session, and knows only the key of the token that it was just shown.
            DownBody::Challenge(_) => packet.is_from(&self.key.traffic_keys(&self.link.nonces).down),
            _ => packet.is_from(&self.link.keys.down),
        });
        let Packet { header, payload, .. } = packet?;
        if let Some(relay) = relay {
            host.game.endpoints.current[relay].heard(host.now_us);
            if let DownBody::Challenge(challenge) = header.body {
                self.challenged(host, relay, challenge);
            } else {
                // Also for a copy that the other relay brought first.
                self.relays.all[relay].acknowledge(header.acks);
            }
        }
        if matches!(header.body, DownBody::Challenge(_))
            || !self.link.receive(host.now_us, &header, header.is_game())
        {
            return None;
        }
        self.heard(host, &header);
        self.relays.heard();
        self.inputs.acknowledge(header.acks, !self.relays.adrift);
        match (header.body, relay) {
            (DownBody::Game { class, message }, _) if self.link.is_new(class, message) => {
                return Some(datagram.len() - payload.len());
            }
            (DownBody::Pong(pong), Some(relay)) => {
                self.relays.all[relay].answered(host.now_us, pong);
                host.game.endpoints.current[relay].stats.quality = self.relays.all[relay].quality();
                self.steer(host);
            }
            _ => {}
        }
        None
    }

    /// When [`poll_transmit`](Self::poll_transmit) next has work.
    pub fn transmit_at_us(&self, keepalive_at_us: u64) -> u64 {
        match self.phase {
            Phase::Closed | Phase::Replaced => NEVER,
            Phase::Greeting => self.relays.due_us(),
            _ if self.inputs.is_backlogged() => 0,
            _ => self.relays.due_us().min(self.link.ack_due_us).min(keepalive_at_us),
        }
    }

    /// Probes keep the session alive, so a keepalive is only for a server that expects the game's own.
    pub fn keepalive_at_us(config: &RouterConfig, payload: &[u8], last_sent_us: u64) -> u64 {
        let interval = config.keepalive_interval.filter(|_| !payload.is_empty());
        interval.map_or(NEVER, |interval| last_sent_us + micros(interval))
    }

    #[inline(never)]
    pub fn poll_transmit(&mut self, host: &mut Host, datagram: &mut [u8]) -> Result<Option<Route>> {
        let (now_us, keepalive) = (host.now_us, host.keepalive_payload);
        let keepalive_at_us = Self::keepalive_at_us(host.config, keepalive, host.game.last_sent_us);
        if now_us < self.transmit_at_us(keepalive_at_us) {
            return Ok(None);
        }
        self.relays.check(now_us);
        self.steer(host);
        if let Some(route) = self.resend(host, datagram)? {
            return Ok(Some(route));
        }
        let mut empty = Gathered { parts: std::iter::empty(), datagram };
        if let Some(index) = self.relays.next_to_probe(now_us) {
            let relay = &self.relays.all[index];
            let probe = Probe { slot: relay.slot, cookie: relay.cookie, nonces: self.link.nonces };
            let length = self.write(host, UpBody::Probe(probe), &mut empty)?;
            let packet = self.link.sent(index == self.relays.primary);
            self.relays.all[index].probed(now_us, packet, self.relays.adrift);
            host.game.stats.probes_sent += 1;
            return Ok(Some(Route {
                length,
                count: 1,
                to: [self.send_by(host, index, packet, length), Addr::default()],
            }));
        }
        if now_us >= self.link.ack_due_us {
            let length = self.write(host, UpBody::Ack, &mut empty)?;
            return Ok(Some(self.dispatch(host, length).1));
        }
        if now_us >= keepalive_at_us && self.phase.is_established() {
            let mut frame = Gathered { parts: std::iter::once(keepalive), datagram: empty.datagram };
            let route = self.outgoing(host, &mut frame, Mtu::Enforce)?;
            host.game.stats.keepalives_sent += 1;
            return Ok(Some(route));
        }
        Ok(None)
    }

    /// The relay in use.
    pub fn primary(&self) -> usize {
        self.relays.primary
    }

    pub fn send_failed(&mut self, host: &mut Host, relay: usize) {
        self.relays.all[relay].fail();
        self.steer(host);
    }

    pub(super) fn steer(&mut self, host: &mut Host) {
        let route = (self.relays.primary, self.relays.secondary);
        let resends = self.relays.steer(host.now_us);
        if route != (self.relays.primary, self.relays.secondary) {
            self.inputs.owe_flights();
        }
        if resends {
            let room =
                host.game.rate.remaining(host.now_us).map_or(usize::MAX, |left| left as usize * 9 / 10);
            self.inputs.rewind(host.now_us, room);
        }
    }

    fn resend(&mut self, host: &mut Host, datagram: &mut [u8]) -> Result<Option<Route>> {
        let Some(input) = self.inputs.waiting(host.now_us) else { return Ok(None) };
        let mut frame = Gathered { parts: input.parts.iter().copied(), datagram };
        let header = self.link.header(self.relays.steering(), UpBody::Game { message: input.message });
        let length =
            write(&mut self.prefix, host, &header.seal(&self.link.keys.up, frame.parts()), &mut frame)?;
        host.game.stats.packets_resent += u64::from(input.is_copy);
        let (packet, route) = self.dispatch(host, length);
        self.inputs.launched(host.now_us, packet);
        Ok(Some(route))
    }

    /// Frames the next packet, and changes nothing.
    fn write<'p>(&mut self, host: &Host, body: UpBody, frame: &mut impl Frame<'p>) -> Result<usize> {
        let header = self.link.header(self.relays.steering(), body).seal(&self.link.keys.up, frame.parts());
        write(&mut self.prefix, host, &header, frame)
    }

    /// Routes the packet just framed to the relays in use, and returns its number too.
    fn dispatch(&mut self, host: &mut Host, length: usize) -> (u32, Route) {
        let packet = self.link.sent(true);
        let first = self.send_by(host, self.relays.primary, packet, length);
        let second = self.relays.secondary.map(|(index, _)| self.send_by(host, index, packet, length));
        (
            packet,
            Route {
                length,
                count: 1 + usize::from(second.is_some()),
                to: [first, second.unwrap_or_default()],
            },
        )
    }

    fn send_by(&mut self, host: &mut Host, index: usize, packet: u32, length: usize) -> Addr {
        host.game.stats.packets_sent += 1;
        host.game.stats.bytes_sent += length as u64;
        host.game.endpoints.current[index].stats.packets_sent += 1;
        self.relays.all[index].sent(host.now_us, packet);
        self.relays.all[index].addr
    }
}

fn write<'p>(prefix: &mut Vec<u8>, host: &Host, header: &[u8], frame: &mut impl Frame<'p>) -> Result<usize> {
    prefix.clear();
    prefix.extend_from_slice(&host.game.token);
    prefix.extend_from_slice(header);
    frame::write(frame, prefix, usize::MAX)
}
