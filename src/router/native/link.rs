//! The keys and numbers of one session.

use relaykit_wire::{
    Acks, Class, Down, Key, LAST_NUMBER, MESSAGE_WINDOW, Nonce, Nonces, Steering, TrafficKeys, Up, UpBody,
    Window,
};

use crate::router::NEVER;

/// How long an acknowledgement waits for a game packet to ride on.
const ACK_DELAY_US: u64 = 55_000;
/// Well within the 64 packets that one acknowledgement covers.
const ACK_EVERY: u32 = 24;

type Messages = Window<{ MESSAGE_WINDOW / 64 + 1 }>;

pub struct Link {
    pub nonces: Nonces,
    pub keys: TrafficKeys,
    pub grace_us: u64,
    pub next_packet: u32,
    pub next_message: u32,
    pub ack_due_us: u64,
    /// Overwritten messages that the game has not been told of yet.
    pub missed: u32,
    acks: Acks,
    unacknowledged: u32,
    packets_seen: Window<17>,
    /// By class.
    messages_seen: [Messages; 3],
}

impl Link {
    pub fn new(key: &Key, client: Nonce) -> Self {
        let nonces = Nonces { client, egress: Nonce::default() };
        Self {
            nonces,
            keys: key.traffic_keys(&nonces),
            grace_us: 0,
            next_packet: 1,
            next_message: 0,
            ack_due_us: NEVER,
            missed: 0,
            acks: Acks::default(),
            unacknowledged: 0,
            packets_seen: Window::default(),
            messages_seen: Default::default(),
        }
    }

    pub fn is_used_up(&self) -> bool {
        self.next_packet.max(self.next_message) >= LAST_NUMBER
    }

    /// For the next packet.
    pub fn header(&self, steering: Steering, body: UpBody) -> Up {
        Up { number: self.next_packet, acks: self.acks, steering, body }
    }

    /// Uses up the next packet's number, and returns it.
    pub fn sent(&mut self, settles_acks: bool) -> u32 {
        if settles_acks {
            (self.ack_due_us, self.unacknowledged) = (NEVER, 0);
        }
        let number = self.next_packet;
        self.next_packet = number.saturating_add(1);
        number
    }

    /// Takes in an authentic packet's header. Returns false for a replay.
    pub fn receive(&mut self, now_us: u64, header: &Down, is_game: bool) -> bool {
        if !self.packets_seen.insert(header.number) {
            return false;
        }
        self.acks.insert(header.number);
        let missed = self.messages_seen[Class::Normal as usize].give_up(header.gap.start..header.gap.end);
        self.missed = self.missed.saturating_add(missed);
        // An egress that is holding waits to learn that it is heard.
        if is_game || header.holding {
            self.unacknowledged = self.unacknowledged.saturating_add(1);
            let delay_us = if self.unacknowledged < ACK_EVERY { ACK_DELAY_US } else { 0 };
            self.ack_due_us = self.ack_due_us.min(now_us + delay_us);
        }
        true
    }

    pub fn is_latest(&self, header: &Down) -> bool {
        header.number == self.acks.latest
    }

    pub fn is_new(&mut self, class: Class, message: u32) -> bool {
        self.messages_seen[class as usize].insert(message)
    }
}
