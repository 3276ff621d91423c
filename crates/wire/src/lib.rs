//! The packets of a native session, which docs/native-protocol.md specifies. This crate serves the client library
//! and the gateway, and promises no stable API.

#![cfg_attr(not(test), no_std)]

mod down;
mod fields;
mod keys;
mod numbers;
mod packet;
#[cfg(test)]
mod tests;
mod up;

pub use down::{Challenge, Class, Down, DownBody, Gap, Pong, Verdict};
pub use keys::{Cookie, Key, Nonce, Nonces, TrafficKeys};
pub use numbers::{Acks, Window};
pub use packet::{Header, Packet, Sealed};
pub use up::{Probe, Slot, Steering, Up, UpBody};

/// The most bytes of the game's own in one packet.
pub const MAX_PAYLOAD: usize = 4096;
/// What a game packet gains on its way up, besides the token.
pub const UP_OVERHEAD: usize = 38;
/// What a game packet gains on its way down.
pub const DOWN_OVERHEAD: usize = 43;
/// The egress acknowledges a packet within this time, and a tick of its timers.
pub const ACK_DELAY_US: u64 = 35_000;
/// A side that has heard nothing for this long counts as disconnected, and the grace period starts.
pub const DISCONNECT_US: u64 = 10_000_000;
/// A packet may be overtaken by one that was sent this much later, without being lost.
pub const REORDER_US: u64 = 20_000;
/// How many normal messages, and how many critical ones, a client tells apart.
pub const MESSAGE_WINDOW: usize = 32_768;
/// A session ends here, well before any number could wrap.
pub const LAST_NUMBER: u32 = u32::MAX - (1 << 16);
