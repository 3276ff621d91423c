//! One client: its paths, its numbers, and when to send, hold or replay the server's packets.

use std::hash::Hash;

use super::ring::{Overflow, Ring, Storing};
use super::{Limits, Memory, Refusal, Transmit};
use crate::recovery::{Received, Window};
use crate::timers::{
    CONTROL_BURST_US, CONTROL_INTERVAL_US, DISCONNECT_US, REPLAY_INTERVAL_US, SERVER_ACK_DELAY_US, STALL_US,
    TICK_US, UNKNOWN_PATH_INTERVAL_US,
};
use crate::wire::{
    Class, Cookie, Down, DownBody, Header, Key, LAST_NUMBER, Nonces, Packet, Pong, Probe, Slot, Steering,
    TrafficKeys, Up, UpBody,
};

pub struct Session<P> {
    nonces: Nonces,
    keys: TrafficKeys,
    cookies: Key,
    paths: Vec<Bound<P>>,
    steering: Steering,

    received: Received,
    messages_seen: Window<33>,
    heard_us: u64,
    control_paid_us: u64,
    next_offer_us: u64,

    /// `None` once it has overflowed.
    ring: Option<Ring>,
    next_packet: u32,
    next_message: [u32; 3],
    /// The highest packet that the client has acknowledged, and when.
    confirmed: (u32, u64),
    /// Packets are held until the client has acknowledged this one.
    stalled_until: Option<u32>,
    next_burst_us: u64,
    /// Until then, a new packet could overtake the last of a replay.
    clear_us: u64,
}

/// A path that the client has answered on.
struct Bound<P> {
    slot: Slot,
    path: P,
    /// The number of the latest probe that took it.
    probe: u32,
}

impl<P: Copy + Eq + Hash> Session<P> {
    pub(crate) fn new(now_us: u64, nonces: Nonces, keys: TrafficKeys, cookies: Key, memory: Memory) -> Self {
        Self {
            nonces,
            keys,
            cookies,
            paths: Vec::new(),
            steering: Steering::default(),
            received: Received::default(),
            messages_seen: Window::default(),
            heard_us: now_us,
            control_paid_us: 0,
            next_offer_us: 0,
            ring: Some(Ring::new(memory)),
            next_packet: 1,
            next_message: [0; 3],
            confirmed: (0, now_us),
            stalled_until: Some(1),
            next_burst_us: 0,
            clear_us: 0,
        }
    }

    pub(crate) fn nonces(&self) -> Nonces {
        self.nonces
    }

    pub fn owns(&self, header: &Up) -> bool {
        self.ring.is_some() && !matches!(header.body, UpBody::Probe(probe) if probe.nonces != self.nonces)
    }

    pub fn is_disconnected(&self, now_us: u64) -> bool {
        now_us >= self.heard_us + DISCONNECT_US
    }

    pub fn has_expired(&self, now_us: u64, limits: &Limits) -> bool {
        self.is_disconnected(now_us.saturating_sub(u64::from(limits.grace_seconds) * 1_000_000))
    }

    pub fn has_overflowed(&self) -> bool {
        self.ring.is_none()
    }

    /// Ends the session, because a critical packet may have been lost before it came here.
    pub fn overflow(&mut self) {
        self.ring = None;
    }

    /// It changes when the client leaves a relay, and sends again what is unacknowledged.
    pub fn epoch(&self) -> u8 {
        self.steering.epoch
    }

    /// How many messages the ring has given up since the last call.
    pub fn take_overwritten(&mut self) -> u64 {
        self.ring.as_mut().map_or(0, |ring| std::mem::take(&mut ring.overwritten))
    }

    pub fn is_replaying(&self) -> bool {
        self.ring.as_ref().is_some_and(Ring::has_waiting) && !self.is_holding()
    }

    /// Returns the bytes for the game server, if the packet has any that are new.
    pub fn upstream<'a>(
        &mut self,
        now_us: u64,
        path: P,
        packet: &Packet<'a, Up>,
        transmit: &mut impl Transmit<P>,
    ) -> Result<Option<&'a [u8]>, Refusal> {
        let Up { number, acks, steering, body } = packet.header;
        if !packet.is_from(&self.keys.up) || acks.latest >= self.next_packet {
            return Err(Refusal::Forged);
        }
        if !self.received.insert(number) {
            return Err(Refusal::Replayed);
        }
        let is_new = matches!(body, UpBody::Game { message } if self.messages_seen.insert(message));
        if !is_new && !self.pay_for_control(now_us) {
            return Err(Refusal::ControlRate);
        }
        self.notice_stall(now_us);
        let (is_latest, epoch, paths) =
            (number > self.received.acks.latest, self.steering.epoch, self.in_use().paths);
        self.received.acknowledge(number, now_us + SERVER_ACK_DELAY_US);
        self.heard_us = self.heard_us.max(now_us);
        if is_latest {
            self.steering = steering;
        }
        if acks.latest > self.confirmed.0 {
            self.confirmed = (acks.latest, now_us);
            self.stalled_until.take_if(|packet| acks.latest >= *packet);
        }
        let primary = self.primary();
        let answers = match body {
            UpBody::Probe(probe) => {
                self.bind(number, probe, path);
                Some(number)
            }
            _ => self.offers_cookie(now_us, &path).then_some(0),
        };

        let has_moved = (epoch, primary) != (self.steering.epoch, self.primary());
        let is_rerouted = paths != self.in_use().paths;
        let path_works = is_latest && !has_moved && !steering.no_path;
        if let Some(ring) = self.ring.as_mut().filter(|_| is_rerouted) {
            ring.messages.path_changed();
        }
        self.ring.take_if(|ring| ring.acknowledge(now_us, acks, path_works).is_err());
        if has_moved {
            self.ring.iter_mut().for_each(Ring::rewind);
        }
        if let Some(probe) = answers {
            let header = self.header(DownBody::Pong(Pong { probe, cookie: cookie(&self.cookies, &path) }));
            transmit(&path, &header.seal(&self.keys.down, []), &[]);
            if self.primary() == Some(path) {
                self.received.acks_sent();
            }
        }
        if has_moved {
            self.replay(now_us, 1, transmit);
        }
        Ok(is_new.then_some(packet.payload))
    }

    /// Takes a packet from the game server. Returns false if it is droppable, and was dropped.
    pub fn downstream(
        &mut self,
        now_us: u64,
        limits: &Limits,
        (class, payload): (Class, &[u8]),
        transmit: &mut impl Transmit<P>,
    ) -> bool {
        self.notice_stall(now_us);
        let (holding, message) = (self.is_holding(), self.next_message[class as usize]);
        if message.max(self.next_packet) >= LAST_NUMBER {
            self.ring = None;
        }
        let Some(ring) = &mut self.ring else { return false };
        self.next_message[class as usize] += 1;
        let is_clear =
            !holding && !ring.has_waiting() && (now_us >= self.clear_us || class == Class::Droppable);
        let storing = Storing { now_us, limits, holding, next_packet: self.next_packet };
        let stored = match class {
            Class::Droppable => Ok(false),
            _ => ring.store(&storing, class, message, payload),
        };
        match stored {
            Ok(true) if is_clear => self.send_next(now_us, &self.in_use(), transmit),
            // Each arrival brings a burst, so that a replay keeps up even when the timers can't.
            Ok(true) => _ = self.replay(now_us, usize::MAX, transmit),
            Ok(false) if is_clear => {
                let header = self.header(DownBody::Game { class, message });
                self.in_use().send(&header, payload, transmit);
                self.received.acks_sent();
            }
            Ok(false) if class == Class::Droppable => return false,
            Ok(false) => ring.give_up(message, self.next_packet),
            Err(Overflow) => self.ring = None,
        }
        true
    }

    /// When [`tick`](Self::tick) has work.
    pub fn due_us(&self) -> u64 {
        if self.is_replaying() {
            self.received.ack_due_us.min(self.next_burst_us)
        } else {
            self.received.ack_due_us
        }
    }

    /// Sends what is due. Returns how many packets it replayed, which is at most `allowance`.
    pub fn tick(&mut self, now_us: u64, allowance: usize, transmit: &mut impl Transmit<P>) -> usize {
        self.notice_stall(now_us);
        let replayed = self.replay(now_us, allowance, transmit);
        if now_us >= self.received.ack_due_us {
            self.received.acks_sent();
            let header = self.header(DownBody::Ack);
            self.in_use().send(&header, &[], transmit);
        }
        replayed
    }

    fn replay(&mut self, now_us: u64, allowance: usize, transmit: &mut impl Transmit<P>) -> usize {
        let Some(ring) = self.ring.as_ref().filter(|_| now_us >= self.next_burst_us && !self.is_holding())
        else {
            return 0;
        };
        let count = ring.burst_length(now_us).min(allowance);
        if count > 0 {
            self.next_burst_us = now_us + REPLAY_INTERVAL_US;
            // A wait for the pacing alone does not queue new packets, or a fast server's would always be queued.
            if ring.waited_us(now_us) > REPLAY_INTERVAL_US + TICK_US {
                self.clear_us = self.next_burst_us;
            }
        }
        let one_relay = InUse { paths: [self.primary(), None], ..self.in_use() };
        (0..count).for_each(|_| self.send_next(now_us, &one_relay, transmit));
        count
    }

    /// Sends the oldest waiting packet.
    fn send_next(&mut self, now_us: u64, paths: &InUse<P>, transmit: &mut impl Transmit<P>) {
        let header = self.header(DownBody::Ack);
        match self.ring.as_mut().map(|ring| ring.send_next(now_us, header.number)) {
            Some(Ok(Some(stored))) => {
                let body = DownBody::Game { class: stored.class, message: stored.number };
                paths.send(&Down { body, ..header }, &stored.payload, transmit);
                self.received.acks_sent();
            }
            Some(Err(Overflow)) => self.ring = None,
            Some(Ok(None)) | None => {}
        }
    }

    fn header(&mut self, body: DownBody) -> Down {
        let (number, gap) = (self.next_packet, self.ring.as_ref().map(|ring| ring.gap).unwrap_or_default());
        self.next_packet = number.saturating_add(1);
        Down { number, acks: self.received.acks, holding: self.is_holding(), gap, body }
    }

    fn in_use(&self) -> InUse<P> {
        InUse {
            paths: [self.primary(), self.steering.secondary.and_then(|slot| self.path(slot))],
            key: self.keys.down,
        }
    }

    fn primary(&self) -> Option<P> {
        self.path(self.steering.primary)
    }

    fn path(&self, slot: Slot) -> Option<P> {
        self.paths.iter().find(|bound| bound.slot == slot).map(|bound| bound.path)
    }

    fn is_holding(&self) -> bool {
        self.stalled_until.is_some() || self.primary().is_none()
    }

    fn notice_stall(&mut self, now_us: u64) {
        if now_us >= self.confirmed.1 + STALL_US && self.stalled_until.is_none() {
            self.stalled_until = Some(self.next_packet);
            self.ring.iter_mut().for_each(Ring::rewind);
        }
    }

    /// Ties a slot to a path, unless a later probe has tied it to another.
    fn bind(&mut self, number: u32, Probe { slot, cookie: given, .. }: Probe, path: P) {
        if given == cookie(&self.cookies, &path) {
            match self.paths.iter_mut().find(|bound| bound.slot == slot) {
                Some(bound) if bound.probe > number => {}
                Some(bound) => (bound.path, bound.probe) = (path, number),
                None => self.paths.push(Bound { slot, path, probe: number }),
            }
        }
    }

    /// Whether to offer a cookie to an unknown path. A pong is shorter than any packet with a token.
    fn offers_cookie(&mut self, now_us: u64, path: &P) -> bool {
        let offers = now_us >= self.next_offer_us && self.paths.iter().all(|bound| bound.path != *path);
        if offers {
            self.next_offer_us = now_us + UNKNOWN_PATH_INTERVAL_US;
        }
        offers
    }

    fn pay_for_control(&mut self, now_us: u64) -> bool {
        let can_pay = self.control_paid_us < now_us + CONTROL_BURST_US;
        if can_pay {
            self.control_paid_us = self.control_paid_us.max(now_us) + CONTROL_INTERVAL_US;
        }
        can_pay
    }
}

pub(super) fn cookie(key: &Key, path: &impl Hash) -> Cookie {
    key.private_mac(path)
}

/// The primary path and the one for copies.
struct InUse<P> {
    paths: [Option<P>; 2],
    key: Key,
}

impl<P> InUse<P> {
    fn send(&self, header: &Down, payload: &[u8], transmit: &mut impl Transmit<P>) {
        let sealed = header.seal(&self.key, [payload]);
        self.paths.iter().flatten().for_each(|path| transmit(path, &sealed, payload));
    }
}
