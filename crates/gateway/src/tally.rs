//! What one thread has counted since it last told the metrics.

use std::time::Duration;

use relaykit_keys::Refusal;
use relaykit_proto::wire::Finding;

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
    TokenUnsigned = "token_unsigned",
    TokenExpired = "token_expired",
    TokenPlain = "token_plain",
    WrongEgress = "wrong_egress",
    SessionCap = "session_cap",
    EdgeFull = "edge_full",
    LinkTruncated = "link_truncated",
    LinkVersion = "link_version",
    LinkKey = "link_key",
    LinkForged = "link_forged",
    LinkStale = "link_stale",
    LinkReplayed = "link_replayed",
    Oversize = "oversize",
    ServerNotAllowed = "server_not_allowed",
    Draining = "draining",
    Kicked = "kicked",
    SeatEnded = "seat_ended",
    OrderForged = "order_forged",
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
    NativeVersion = "native_version",
    NativeUnproven = "native_unproven",
    NativeIncomplete = "native_incomplete",
    NativeAway = "native_away",
    NextMatch = "next_match",
    PlayerRate = "player_rate",
    DownstreamBudget = "downstream_budget",
    Shed = "shed",
    ServerUnreachable = "server_unreachable",
    ServerOtherAddress = "server_other_address",
    SendFailed = "send_failed",
    ReceiveBuffer = "receive_buffer",
    Flood = "flood",
    SessionBuffer = "session_buffer",
    BeaconSize = "beacon_size",
    BeaconRate = "beacon_rate",
    BeaconLoop = "beacon_loop",
}

impl Reason {
    pub fn label(self) -> &'static str {
        Self::LABELS[self as usize]
    }

    /// Whether it keeps a player with an authentic token out, and so is logged with that player.
    pub fn turns_away(self) -> bool {
        self.finding().is_some()
            || matches!(
                self,
                Self::TokenPlain
                    | Self::WrongEgress
                    | Self::SessionCap
                    | Self::EdgeFull
                    | Self::NativeVersion
            )
    }

    /// What a native player is told of it.
    pub fn finding(self) -> Option<Finding> {
        Some(match self {
            Self::TokenExpired => Finding::TokenExpired,
            Self::ServerNotAllowed => Finding::ServerForbidden,
            Self::ServerUnreachable => Finding::ServerUnreachable,
            Self::Draining => Finding::Draining,
            Self::Kicked => Finding::Kicked,
            Self::SeatEnded => Finding::SeatEnded,
            Self::AdmissionIp | Self::AdmissionPlayer | Self::AdmissionTotal => Finding::Full,
            Self::SessionsFull | Self::NoSocket => Finding::Full,
            _ => return None,
        })
    }
}

impl From<Refusal> for Reason {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::TokenTruncated => Self::TokenTruncated,
            Refusal::TokenVersion => Self::TokenVersion,
            Refusal::TokenKey => Self::TokenKey,
            Refusal::TokenForged => Self::TokenForged,
            Refusal::TokenUnsigned => Self::TokenUnsigned,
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
    pub handshakes: u64,
    pub replayed: u64,
    pub repaired: u64,
    pub overwritten: u64,
    pub overflowed: u64,
    /// Samples of native sessions.
    pub quality: Vec<Quality>,
}

/// Of the way from the egress to a player and back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    pub round_trip: Duration,
    /// The share of the server's packets that were lost on the way, before any repair.
    pub loss: f64,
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
