//! The keys and numbers of one session. A new handshake starts them afresh.

use crate::recovery::{Received, Window};
use crate::timers::{CLIENT_ACK_DELAY_US, NEVER};
use crate::wire::{
    Class, Down, Header, Key, LAST_NUMBER, MESSAGE_WINDOW, Nonce, Nonces, Sealed, Steering, TrafficKeys, Up,
    UpBody,
};

/// Well within the 64 packets that one acknowledgement covers.
const ACK_EVERY: u32 = 24;

type Messages = Window<{ MESSAGE_WINDOW / 64 + 1 }>;

pub struct Numbers {
    pub nonces: Nonces,
    pub keys: TrafficKeys,
    pub grace_us: u64,
    pub next_message: u32,
    pub received: Received,
    /// Overwritten messages that the game has not been told of yet.
    pub missed: u32,
    next_packet: u32,
    unacknowledged: u32,
    /// By class.
    messages_seen: [Messages; 3],
}

impl Numbers {
    pub fn new(key: &Key, client: Nonce) -> Self {
        let nonces = Nonces { client, egress: Nonce::default() };
        Self {
            nonces,
            keys: key.traffic_keys(&nonces),
            grace_us: 0,
            next_message: 0,
            received: Received::default(),
            missed: 0,
            next_packet: 1,
            unacknowledged: 0,
            messages_seen: Default::default(),
        }
    }

    pub fn is_used_up(&self) -> bool {
        self.next_packet.max(self.next_message) >= LAST_NUMBER
    }

    /// The header of the next packet.
    #[inline]
    pub fn seal<'p>(
        &self,
        steering: Steering,
        body: UpBody,
        payload: impl IntoIterator<Item = &'p [u8]>,
    ) -> Sealed {
        Up { number: self.next_packet, acks: self.received.acks, steering, body }.seal(&self.keys.up, payload)
    }

    /// Uses up the next packet's number, and returns it.
    #[inline]
    pub fn sent(&mut self, by_primary: bool) -> u32 {
        if by_primary {
            self.received.acks_sent();
            self.unacknowledged = 0;
        }
        let number = self.next_packet;
        self.next_packet = number.saturating_add(1);
        number
    }

    /// Takes an authentic packet's header. Returns false for a replay.
    #[inline]
    pub fn receive(&mut self, now_us: u64, header: &Down) -> bool {
        if !self.received.insert(header.number) {
            return false;
        }
        let missed = self.messages_seen[Class::Normal as usize].give_up(header.gap.start..header.gap.end);
        self.missed = self.missed.saturating_add(missed);
        // An egress that is holding waits to learn that it is heard.
        let wants_ack = header.is_game() || header.holding;
        self.unacknowledged = self.unacknowledged.saturating_add(wants_ack.into());
        let delay_us = if self.unacknowledged < ACK_EVERY { CLIENT_ACK_DELAY_US } else { 0 };
        self.received.acknowledge(header.number, if wants_ack { now_us + delay_us } else { NEVER });
        true
    }

    pub fn is_latest(&self, header: &Down) -> bool {
        header.number == self.received.acks.latest
    }

    /// Returns false for a repeat.
    #[inline]
    pub fn insert_message(&mut self, class: Class, message: u32) -> bool {
        self.messages_seen[class as usize].insert(message)
    }
}
