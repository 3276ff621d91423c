//! The player's end of a session.
//!
//! Give it relays with [`Client::update`]. Then, in each tick: hand in what has arrived with [`Client::receive`], send
//! the game's packets with [`Client::header`] and [`Client::send`], drain [`Client::poll_transmit`], and call
//! [`Client::handle_timeout`]. Any of these may leave an event for [`Client::poll_event`].
//!
//! `A` is a relay's address. Other calls name a relay by its place in the latest list.

mod inputs;
mod numbers;
mod phase;
mod relay;
mod relays;
mod traffic;

use std::collections::VecDeque;

use crate::wire::{Key, Verdict};
use inputs::Inputs;
use numbers::Numbers;
use phase::Phase;
pub use relay::Relay;
use relays::Relays;
pub use traffic::{Arrival, Outgoing, Purpose, Sent};

/// No call raises more.
const MAX_EVENTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Disconnected,
    /// With the number of normal messages that the server's ring overwrote.
    Resumed {
        missed: u32,
    },
    Closed(Verdict),
}

pub struct Client<A> {
    /// The `SessionKey` of the current token.
    key: Key,
    /// Makes nonces. They need only differ from those of every other session with this key.
    nonce_maker: Key,
    phase: Phase,
    numbers: Numbers,
    relays: Relays<A>,
    inputs: Inputs,
    /// When a new packet last came, or the handshake began.
    heard_us: u64,
    events: VecDeque<Event>,
}

impl<A: Copy + Eq> Client<A> {
    /// `entropy` must differ between clients that may have the same key. With `redundant`, packets go by two relays.
    pub fn new(now_us: u64, key: Key, entropy: [u8; 16], redundant: bool) -> Self {
        let nonce_maker = Key(key.mac(&entropy, []));
        // Keys differ, so players who lost their network together don't come back in step.
        let seed = u64::from_be_bytes(key.private_mac("jitter"));
        Self {
            key,
            nonce_maker,
            phase: Phase::Handshaking,
            numbers: Numbers::new(&key, nonce_maker.mac(b"first", [])),
            relays: Relays::new(redundant, seed),
            inputs: Inputs::new(),
            heard_us: now_us,
            events: VecDeque::with_capacity(MAX_EVENTS),
        }
    }

    /// Takes a new token's key, and 1 to 64 relays. The session goes on.
    pub fn update(&mut self, now_us: u64, key: Key, relays: &[A]) {
        self.relays.replace(now_us, relays);
        // A handshake can't be finished under another token's key.
        if std::mem::replace(&mut self.key, key) != key && self.phase == Phase::Handshaking {
            self.start_handshake(now_us);
        }
        self.steer(now_us);
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn relays(&self) -> &[Relay<A>] {
        &self.relays.all
    }

    /// The relay in use.
    pub fn primary(&self) -> usize {
        self.relays.primary
    }

    /// Reports that the system refused to send to a relay.
    pub fn send_failed(&mut self, now_us: u64, relay: usize) {
        self.relays.all[relay].fail();
        self.steer(now_us);
    }

    pub fn network_changed(&mut self, now_us: u64) {
        self.relays.probe_now(now_us);
    }

    /// Reports that datagrams wait in the game's socket, so that the silence is no outage.
    pub fn has_unread(&mut self, now_us: u64) {
        self.heard_us = now_us;
    }

    fn raise(&mut self, event: Event) {
        self.events.drain(..(self.events.len() + 1).saturating_sub(MAX_EVENTS));
        self.events.push_back(event);
    }

    fn steer(&mut self, now_us: u64) {
        let before = (self.relays.primary, self.relays.secondary);
        let resends = self.relays.steer(now_us);
        if before != (self.relays.primary, self.relays.secondary) {
            self.inputs.path_changed();
        }
        if resends {
            self.inputs.rewind();
        }
    }
}
