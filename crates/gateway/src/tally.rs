//! What one thread has counted since it last told the metrics.

use relaykit_keys::Refusal;

use crate::class::{Class, Direction};

macro_rules! reasons {
    ($($variant:ident = $label:literal,)*) => {
        /// Why a packet was dropped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $($variant,)* }

        impl Reason {
            /// The metric's label for each, in order.
            pub const LABELS: &[&str] = &[$($label,)*];
        }
    };
}

reasons! {
    TokenTruncated = "token_truncated",
    TokenVersion = "token_version",
    TokenKey = "token_key",
    TokenForged = "token_forged",
    TokenExpired = "token_expired",
    WrongEgress = "wrong_egress",
    LinkTruncated = "link_truncated",
    LinkVersion = "link_version",
    LinkKey = "link_key",
    LinkForged = "link_forged",
    LinkStale = "link_stale",
    LinkReplayed = "link_replayed",
    Oversize = "oversize",
    ServerNotAllowed = "server_not_allowed",
    Draining = "draining",
    AdmissionIp = "admission_ip",
    AdmissionPlayer = "admission_player",
    AdmissionTotal = "admission_total",
    SessionsFull = "sessions_full",
    NoSocket = "no_socket",
    NativeMalformed = "native_malformed",
    NativeForged = "native_forged",
    NativeReplayed = "native_replayed",
    NativeNoSession = "native_no_session",
    NativeControlRate = "native_control_rate",
    NativeUnencrypted = "native_unencrypted",
    NativeIncomplete = "native_incomplete",
    NativeAway = "native_away",
    PlayerRate = "player_rate",
    DownstreamBudget = "downstream_budget",
    Shed = "shed",
    ServerUnreachable = "server_unreachable",
    SendFailed = "send_failed",
    ReceiveBuffer = "receive_buffer",
    SessionBuffer = "session_buffer",
    BeaconSize = "beacon_size",
    BeaconRate = "beacon_rate",
    BeaconLoop = "beacon_loop",
}

impl From<Refusal> for Reason {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::TokenTruncated => Self::TokenTruncated,
            Refusal::TokenVersion => Self::TokenVersion,
            Refusal::TokenKey => Self::TokenKey,
            Refusal::TokenForged => Self::TokenForged,
            Refusal::TokenExpired => Self::TokenExpired,
            Refusal::Oversize => Self::Oversize,
            Refusal::LinkTruncated => Self::LinkTruncated,
            Refusal::LinkVersion => Self::LinkVersion,
            Refusal::LinkKey => Self::LinkKey,
            Refusal::LinkForged => Self::LinkForged,
            Refusal::LinkStale => Self::LinkStale,
            Refusal::LinkReplayed => Self::LinkReplayed,
        }
    }
}

/// A count for each reason.
pub struct Drops(pub [u64; Reason::LABELS.len()]);

impl Default for Drops {
    fn default() -> Self {
        Self([0; Reason::LABELS.len()])
    }
}

#[derive(Default)]
pub struct Tally {
    pub packets: [u64; Direction::LABELS.len()],
    pub bytes: [u64; Direction::LABELS.len()],
    pub drops: Drops,
    pub shed: [u64; Class::COUNT],
    pub opened: u64,
    pub closed: u64,
    /// By version, from 1.
    pub handshakes: [u64; 2],
    pub replayed: u64,
    pub repaired: u64,
    pub overwritten: u64,
    pub overflowed: u64,
}

impl Tally {
    pub fn sent(&mut self, direction: Direction, bytes: usize) {
        self.packets[direction as usize] += 1;
        self.bytes[direction as usize] += bytes as u64;
    }

    pub fn dropped(&mut self, reason: Reason) {
        self.drops.0[reason as usize] += 1;
    }

    pub fn note(&mut self, outcome: Result<(), Reason>) {
        if let Err(reason) = outcome {
            self.dropped(reason);
        }
    }
}
