//! The keys and numbers of one session. A new handshake starts them afresh.

use crate::recovery::{Joiner, Receiver};
use crate::wire::{Key, LAST_NUMBER, MESSAGE_WINDOW, Nonce, Nonces, TrafficKeys};

pub struct Numbers {
    pub nonces: Nonces,
    pub keys: TrafficKeys,
    pub grace_us: u64,
    pub next_packet: u32,
    pub next_message: u32,
    pub receiver: Receiver<{ MESSAGE_WINDOW / 64 + 1 }, 3>,
    /// Overwritten messages that the game has not been told of yet.
    pub missed: u32,
    pub egress_forbids_repair: bool,
    /// The game has been told that the egress offers only version 1.
    pub refused_egress: bool,
}

impl Numbers {
    pub fn new(key: &Key, random: Nonce, mut joiner: Joiner) -> Self {
        let nonces = Nonces::offering(random);
        joiner.clear();
        Self {
            nonces,
            keys: key.traffic_keys(&nonces),
            grace_us: 0,
            next_packet: 1,
            next_message: 0,
            receiver: Receiver::new(joiner),
            missed: 0,
            egress_forbids_repair: false,
            refused_egress: false,
        }
    }

    #[inline]
    pub fn is_used_up(&self) -> bool {
        self.next_packet.max(self.next_message) >= LAST_NUMBER
    }
}
