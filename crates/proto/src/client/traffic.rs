//! Packets out and packets in. Nothing here allocates.

use std::ops::Range;

use super::Client;
use super::phase::Phase;
use crate::timers::NEVER;
use crate::wire::{Down, DownBody, Packet, Probe, Sealed, UpBody};

/// The relays for a datagram: none while it waits for the handshake, and two with copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    pub by: Option<usize>,
    pub copy_by: Option<usize>,
}

/// A packet of the session's own.
pub struct Outgoing<T> {
    /// What the caller's `write` returned.
    pub written: T,
    pub sent: Sent,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// An input that waited for the handshake.
    Input,
    Resend,
    Probe,
    Ack,
}

/// What an authentic datagram turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// A packet seen before, or a challenge. Neither shows that the session is alive.
    Stale,
    /// A new packet, with nothing new for the game.
    Control,
    /// The game's bytes lie in this part of the datagram.
    Game(Range<usize>),
}

impl<A: Copy + Eq> Client<A> {
    /// The header for the game's next packet. It changes nothing, so that the caller may still fail.
    #[inline]
    pub fn header<'p>(&self, payload: impl IntoIterator<Item = &'p [u8]>) -> Sealed {
        self.numbers.seal(
            self.relays.steering(),
            UpBody::Game { message: self.numbers.next_message },
            payload,
        )
    }

    /// Sends the packet that [`header`](Self::header) was just called for.
    #[inline]
    pub fn send<'p>(&mut self, now_us: u64, payload: impl Iterator<Item = &'p [u8]> + Clone) -> Sent {
        if self.phase == Phase::Closed {
            self.start_handshake(now_us);
        }
        let message = self.numbers.next_message;
        self.numbers.next_message = message.saturating_add(1);
        let (packet, sent) = self.phase.is_established().then(|| self.dispatch(now_us)).unzip();
        if self.phase != Phase::Replaced {
            self.inputs.push(now_us, message, packet, payload);
        }
        sent.unwrap_or_default()
    }

    /// `relay` is `None` for one that an update has removed. Returns `None` unless the datagram is authentic.
    #[inline]
    pub fn receive(&mut self, now_us: u64, relay: Option<usize>, datagram: &[u8]) -> Option<Arrival> {
        let packet = Packet::<Down>::parse(datagram).filter(|packet| match packet.header.body {
            _ if self.phase.is_over() => false,
            // The egress has no session, and knows only the key of the token that it was just shown.
            DownBody::Challenge(_) => packet.is_from(&self.key.traffic_keys(&self.numbers.nonces).down),
            _ => packet.is_from(&self.numbers.keys.down),
        });
        let Packet { header, payload, .. } = packet?;
        if let DownBody::Challenge(challenge) = header.body {
            relay.inspect(|&relay| self.on_challenge(now_us, relay, challenge));
            return Some(Arrival::Stale);
        }
        // Also for a copy that the other relay brought first.
        relay.inspect(|&relay| self.relays.all[relay].acknowledge(header.acks));
        if !self.numbers.receive(now_us, &header) {
            return Some(Arrival::Stale);
        }
        self.on_new_packet(now_us, &header);
        self.relays.heard();
        self.inputs.acknowledge(now_us, header.acks, !self.relays.no_path);
        match (header.body, relay) {
            (DownBody::Game { class, message }, _) if self.numbers.insert_message(class, message) => {
                return Some(Arrival::Game(datagram.len() - payload.len()..datagram.len()));
            }
            (DownBody::Pong(pong), Some(relay)) => {
                self.relays.all[relay].answered(now_us, pong);
                self.steer(now_us);
            }
            (DownBody::Game { .. } | DownBody::Pong(_) | DownBody::Ack | DownBody::Challenge(_), _) => {}
        }
        Some(Arrival::Control)
    }

    /// Whether the game's packets go out at once.
    pub fn is_established(&self) -> bool {
        self.phase.is_established()
    }

    /// When [`poll_transmit`](Self::poll_transmit) next has work.
    #[inline]
    pub fn transmit_at_us(&self) -> u64 {
        match self.phase {
            Phase::Closed | Phase::Replaced => NEVER,
            Phase::Handshaking => self.relays.due_us(),
            _ if self.inputs.has_backlog() => 0,
            _ => self.relays.due_us().min(self.numbers.received.ack_due_us),
        }
    }

    /// The session's next packet of its own. `write` gets its header and the parts of its payload; if that fails, the
    /// packet stays due. `budget` is how many inputs the rate limit has room for.
    pub fn poll_transmit<T, E>(
        &mut self,
        now_us: u64,
        budget: usize,
        write: impl FnOnce(&[u8], &[&[u8]]) -> Result<T, E>,
    ) -> Result<Option<Outgoing<T>>, E> {
        if now_us < self.transmit_at_us() {
            return Ok(None);
        }
        self.relays.check(now_us);
        self.steer(now_us);
        let steering = self.relays.steering();
        if let Some(input) = self.inputs.next_waiting(now_us, budget) {
            let header = self.numbers.seal(steering, UpBody::Game { message: input.number }, input.parts);
            let written = write(&header, &input.parts)?;
            let purpose = if input.was_sent { Purpose::Resend } else { Purpose::Input };
            let (packet, sent) = self.dispatch(now_us);
            self.inputs.sent_waiting(now_us, packet);
            return Ok(Some(Outgoing { written, sent, purpose }));
        }
        if let Some(index) = self.relays.next_to_probe(now_us) {
            let (by_primary, relay) = (index == self.relays.primary, &mut self.relays.all[index]);
            let probe = Probe { slot: relay.slot, cookie: relay.cookie, nonces: self.numbers.nonces };
            let written = write(&self.numbers.seal(steering, UpBody::Probe(probe), []), &[])?;
            relay.probed(now_us, self.numbers.sent(by_primary), steering.no_path);
            return Ok(Some(Outgoing {
                written,
                sent: Sent { by: Some(index), copy_by: None },
                purpose: Purpose::Probe,
            }));
        }
        if now_us >= self.numbers.received.ack_due_us {
            let written = write(&self.numbers.seal(steering, UpBody::Ack, []), &[])?;
            return Ok(Some(Outgoing { written, sent: self.dispatch(now_us).1, purpose: Purpose::Ack }));
        }
        Ok(None)
    }

    /// Routes the packet just written to the relays in use, and returns its number too.
    #[inline]
    fn dispatch(&mut self, now_us: u64) -> (u32, Sent) {
        let packet = self.numbers.sent(true);
        let sent =
            Sent { by: Some(self.relays.primary), copy_by: self.relays.secondary.map(|(index, _)| index) };
        sent.by.into_iter().chain(sent.copy_by).for_each(|index| self.relays.all[index].sent(now_us, packet));
        (packet, sent)
    }
}
