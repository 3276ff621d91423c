//! The packets, and their keys. A new kind goes into `up` or `down`, and the compiler then names each place that must
//! handle it.

mod acks;
mod down;
mod fields;
mod keys;
mod packet;
#[cfg(test)]
mod tests;
mod up;

pub use acks::Acks;
pub use down::{Challenge, Class, Down, DownBody, Gap, Pong, Verdict};
pub use keys::{Cookie, Key, Nonce, Nonces, TrafficKeys};
pub use packet::{Header, MAX_PAYLOAD, Packet, Sealed};
pub use up::{Probe, Slot, Steering, Up, UpBody};

/// What a game packet gains on its way up, besides the token.
pub const UP_OVERHEAD: usize = 38;
/// What a game packet gains on its way down.
pub const DOWN_OVERHEAD: usize = 43;
/// The size of the client's duplicate window, for each class of message.
pub const MESSAGE_WINDOW: usize = 32_768;
/// A session ends here, well before any number could wrap.
pub const LAST_NUMBER: u32 = u32::MAX - (1 << 16);
