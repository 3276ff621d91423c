//! The egress's end of a session.
//!
//! A packet goes to the [`Session`] that [`owns`](Session::owns) it, or else to the [`Acceptor`]. Call [`Session::tick`]
//! when the session is due. `P` is a path: whatever the caller needs to reach a client by one relay.

mod handshake;
mod memory;
mod ring;
mod session;

pub use handshake::{Acceptor, Attempt};
pub use memory::Memory;
pub use session::Session;

/// Sends one datagram, a header and then a payload, along a path.
pub trait Transmit<P>: FnMut(&P, &[u8], &[u8]) {}

impl<P, F: FnMut(&P, &[u8], &[u8])> Transmit<P> for F {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// At most [`MAX_STORED`](Self::MAX_STORED).
    pub ring_packets: usize,
    pub ring_bytes: usize,
    /// At most [`MAX_STORED`](Self::MAX_STORED).
    pub critical_packets: usize,
    /// For all sessions together.
    pub memory_bytes: usize,
    pub grace_seconds: u16,
}

impl Limits {
    /// Well within the client's duplicate window, though a ring may hold twice its size while it drains.
    pub const MAX_STORED: usize = crate::wire::MESSAGE_WINDOW / 4;
    pub const DEFAULT: Self = Self {
        ring_packets: 1024,
        ring_bytes: 1 << 20,
        critical_packets: 1024,
        memory_bytes: 512 << 20,
        grace_seconds: 30,
    };
}

/// Why a packet was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Forged,
    Replayed,
    /// It is for a session that is not here.
    NoSession,
    /// The client sends too many probes, acknowledgements and copies.
    ControlRate,
}
