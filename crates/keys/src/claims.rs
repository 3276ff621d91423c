//! What sealed things say once they are open, and why one may fail to.

use std::net::SocketAddr;

/// The most that a gateway passes from one player, with all the credit that the server's packets can earn: twice what
/// loading games were seen to send.
pub const MOST_PACKETS_PER_SECOND: u32 = 8_000;

/// Drawn when an edge starts. It keeps a reply that was meant for one edge from working at another.
pub type EdgeId = [u8; 4];
pub type EgressId = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// AWS's wire.
    Plain = 0,
    /// Every packet is authenticated with keys that come from the token's `SessionKey`.
    Native = 1,
}

/// An unkeyed hash, so that every token for one player and server continues one session, under any key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId {
    /// Of the player alone, for limits that span a player's sessions.
    pub player: [u8; 8],
    pub rest: [u8; 6],
}

/// What a token says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claims {
    pub mode: Mode,
    pub session: SessionId,
    /// The first second, since 1970, in which the token is refused.
    pub expiry: u32,
    pub egress: EgressId,
    pub server: SocketAddr,
}

/// The two ends of a datagram, as one of our sockets saw them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flow {
    pub remote: SocketAddr,
    pub local: SocketAddr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    TokenTruncated,
    TokenVersion,
    TokenKey,
    TokenForged,
    TokenExpired,
    Oversize,
    LinkTruncated,
    LinkVersion,
    LinkKey,
    LinkForged,
    LinkStale,
    LinkReplayed,
}
