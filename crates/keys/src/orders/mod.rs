//! What a backend tells an egress, and what it learns in return. An order may come twice or late, and does no harm.

#[cfg(feature = "cipher")]
mod sealing;

use std::net::SocketAddr;

use crate::claims::{PlayerHash, SeatMark};
#[cfg(feature = "cipher")]
pub use sealing::{LEN, is_sealed, token};

pub const MAX_ORDERS: usize = 43;
pub const MAX_OUTAGES: usize = 47;

/// Times count from the request's `since_seconds`, which is on the egress's own clock. So no two clocks need agree, and a
/// replay changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Ends the seat's sessions, and refuses its tokens for as long as one can be valid.
    EndSeat { seat: SeatMark, seconds: u32 },
    /// Of two about one player, the one that was decided later stands. One that `is_lifted` is only remembered.
    Ban { player: PlayerHash, decided_ms: u64, seconds: u32, is_lifted: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The answer repeats it.
    pub id: u64,
    /// From the egress's latest answer. They show that the request is fresh.
    pub run: u64,
    pub since_seconds: u32,
    /// The answer lists the outages of the servers above this address.
    pub after: SocketAddr,
    pub orders: Vec<Order>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub id: u64,
    /// If not, the request named another run, or a time that is long past.
    pub has_obeyed: bool,
    /// It changes when the egress restarts, and has forgotten its orders.
    pub run: u64,
    pub now_seconds: u32,
    pub is_draining: bool,
    /// How long a native session outlasts a silence.
    pub resume_seconds: u16,
    /// By address. If there are [`MAX_OUTAGES`], more may follow.
    pub outages: Vec<Outage>,
}

/// A game server that refuses packets, or has no route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    pub server: SocketAddr,
    /// From the first refusal to the last, and from the last until now.
    pub seconds: u16,
    pub quiet_ms: u16,
}
