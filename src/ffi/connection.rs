//! The connection's state, and the reasons why it is not well.

use std::ffi::c_char;

use super::addr::relaykit_addr;
use super::guard::with;
use super::pointers::{Growable, write_growable};
use super::router::relaykit_router;
use super::status::{name_of, relaykit_status};
use crate::{CloseReason, ConnectionState, Reason, Status};

/// The router has had no update since it was made or reset.
pub const RELAYKIT_STATE_NO_DETAILS: u32 = 0;
/// Nothing has answered yet: the server in a plain session, and the gateway in a native one.
pub const RELAYKIT_STATE_CONNECTING: u32 = 1;
/// Your packets get through.
pub const RELAYKIT_STATE_CONNECTED: u32 = 2;
/// Your packets got through, and now they don't. The router keeps trying.
pub const RELAYKIT_STATE_RECONNECTING: u32 = 3;
/// The router sends nothing of its own. Unless you were replaced or kicked, your next packet connects again.
pub const RELAYKIT_STATE_CLOSED: u32 = 4;

/// The native session was disconnected for longer than the gateway waits. The server may see a new address.
pub const RELAYKIT_CLOSE_TIMED_OUT: u32 = 1;
/// The gateway has restarted. The server sees the same address, unless the gateway could not keep its state.
pub const RELAYKIT_CLOSE_GATEWAY_RESTARTED: u32 = 2;
/// The native session closed because a critical packet could not be kept, so ask the server for its whole state.
/// The server sees the same address.
pub const RELAYKIT_CLOSE_RESYNCHRONISE: u32 = 3;
/// The same player has connected from elsewhere. Nothing is sent until `relaykit_router_reset`.
pub const RELAYKIT_CLOSE_REPLACED: u32 = 4;
/// The native session closed because an update brought details for another game server.
pub const RELAYKIT_CLOSE_SERVER_CHANGED: u32 = 5;
/// It is never given: every native session is encrypted.
pub const RELAYKIT_CLOSE_UNENCRYPTED: u32 = 6;
/// The gateway's operator has thrown the player out. Nothing is sent until `relaykit_router_reset`.
pub const RELAYKIT_CLOSE_KICKED: u32 = 7;

/// Nothing is known to be wrong.
pub const RELAYKIT_REASON_NONE: u32 = 0;
/// No relay has ever answered.
pub const RELAYKIT_REASON_NEVER_ANSWERED: u32 = 100;
/// The relays answered, and have stopped.
pub const RELAYKIT_REASON_NO_LONGER_ANSWERED: u32 = 101;
/// No relay answers, and the token came over 180 s ago, so it has probably expired.
pub const RELAYKIT_REASON_DETAILS_TOO_OLD: u32 = 102;
/// In the last 5 s you have sent faster than the relays accept.
pub const RELAYKIT_REASON_OVER_RATE_LIMIT: u32 = 103;
/// It is never given: a native session splits packets to fit the path.
pub const RELAYKIT_REASON_TOO_LARGE: u32 = 104;
/// The gateway says that the token has expired.
pub const RELAYKIT_REASON_TOKEN_EXPIRED: u32 = 105;
/// The gateway says that it has no room, or takes newcomers no faster.
pub const RELAYKIT_REASON_GATEWAY_FULL: u32 = 106;
/// The gateway says that it is shutting down.
pub const RELAYKIT_REASON_GATEWAY_DRAINING: u32 = 107;
/// The gateway says that it may not send to the token's game server.
pub const RELAYKIT_REASON_SERVER_FORBIDDEN: u32 = 108;
/// The gateway says that nothing listens at the game server's address, or that it has no route there.
pub const RELAYKIT_REASON_SERVER_UNREACHABLE: u32 = 109;
/// The gateway answers, and the game server does not. It may only have nothing to say.
pub const RELAYKIT_REASON_SERVER_SILENT: u32 = 110;
/// The gateway speaks another version of the native protocol than this library.
pub const RELAYKIT_REASON_OTHER_VERSION: u32 = 111;
/// Nothing was sent for so long that the relays have closed the path. Your next packet opens it again.
pub const RELAYKIT_REASON_PATH_IDLE: u32 = 112;
/// The gateway says that the match is over, or that the player has lost the seat. Ask your backend to play again.
pub const RELAYKIT_REASON_SEAT_ENDED: u32 = 113;

/// All that a connection screen and a network overlay need.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_connection_status {
    /// `sizeof(relaykit_connection_status)`.
    pub size: u32,
    /// A `RELAYKIT_STATE_*`.
    pub state: u32,
    /// What is wrong: a `RELAYKIT_REASON_*` or a `RELAYKIT_CLOSE_*`, which share no number. 0 is nothing.
    pub reason: u32,
    /// The relay in use, or all zeros.
    pub relay: relaykit_addr,
    /// The largest packet that you can send now and expect to arrive, or 0 without details.
    pub max_payload: u32,
    /// 1 once a native session has measured the round trip, jitter and loss by that relay; otherwise those are 0.
    pub measured: u32,
    /// To the gateway and back, the wait for you to read your socket included: the median of the last 8 probes.
    pub round_trip_us: u32,
    /// The mean distance of the last 8 round trips from their median.
    pub jitter_us: u32,
    /// The share of the last 32 probes that got no answer, from 0 to 1.
    pub loss: f32,
}

// SAFETY: `repr(C)`, size first, and only numbers, all aligned to four bytes.
unsafe impl Growable for relaykit_connection_status {
    const NAME: &str = "relaykit_connection_status";
    const FIRST_SIZE: usize = 56;
}

pub(super) fn state_code(state: ConnectionState) -> u32 {
    match state {
        ConnectionState::NoDetails => RELAYKIT_STATE_NO_DETAILS,
        ConnectionState::Connecting => RELAYKIT_STATE_CONNECTING,
        ConnectionState::Connected => RELAYKIT_STATE_CONNECTED,
        ConnectionState::Reconnecting => RELAYKIT_STATE_RECONNECTING,
        ConnectionState::Closed => RELAYKIT_STATE_CLOSED,
    }
}

pub(super) fn reason_code(reason: Option<Reason>) -> u32 {
    reason.map_or(RELAYKIT_REASON_NONE, |reason| match reason {
        Reason::Closed(CloseReason::TimedOut) => RELAYKIT_CLOSE_TIMED_OUT,
        Reason::Closed(CloseReason::GatewayRestarted) => RELAYKIT_CLOSE_GATEWAY_RESTARTED,
        Reason::Closed(CloseReason::Resynchronise) => RELAYKIT_CLOSE_RESYNCHRONISE,
        Reason::Closed(CloseReason::Replaced) => RELAYKIT_CLOSE_REPLACED,
        Reason::Closed(CloseReason::ServerChanged) => RELAYKIT_CLOSE_SERVER_CHANGED,
        Reason::Closed(CloseReason::Kicked) => RELAYKIT_CLOSE_KICKED,
        Reason::NeverAnswered => RELAYKIT_REASON_NEVER_ANSWERED,
        Reason::NoLongerAnswered => RELAYKIT_REASON_NO_LONGER_ANSWERED,
        Reason::DetailsTooOld => RELAYKIT_REASON_DETAILS_TOO_OLD,
        Reason::OverRateLimit => RELAYKIT_REASON_OVER_RATE_LIMIT,
        Reason::TokenExpired => RELAYKIT_REASON_TOKEN_EXPIRED,
        Reason::GatewayFull => RELAYKIT_REASON_GATEWAY_FULL,
        Reason::GatewayDraining => RELAYKIT_REASON_GATEWAY_DRAINING,
        Reason::ServerForbidden => RELAYKIT_REASON_SERVER_FORBIDDEN,
        Reason::ServerUnreachable => RELAYKIT_REASON_SERVER_UNREACHABLE,
        Reason::ServerSilent => RELAYKIT_REASON_SERVER_SILENT,
        Reason::OtherVersion => RELAYKIT_REASON_OTHER_VERSION,
        Reason::PathIdle => RELAYKIT_REASON_PATH_IDLE,
        Reason::SeatEnded => RELAYKIT_REASON_SEAT_ENDED,
    })
}

/// The connection's state, what is wrong with it, and the relay in use. It works before the first update too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_status(
    router: *mut relaykit_router,
    now_us: u64,
    status: *mut relaykit_connection_status,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let Status { state, reason, relay, quality, max_payload } = handle.router.status(now_us)?;
            let filled = relaykit_connection_status {
                size: 0,
                state: state_code(state),
                reason: reason_code(reason),
                relay: relay.map(Into::into).unwrap_or_default(),
                max_payload: max_payload as u32,
                measured: quality.is_some().into(),
                round_trip_us: quality.map_or(0, |quality| quality.round_trip_us),
                jitter_us: quality.map_or(0, |quality| quality.jitter_us),
                loss: quality.map_or(0.0, |quality| quality.loss),
            };
            write_growable(status, filled)
        })
    }
}

/// A state's name, such as "RELAYKIT_STATE_CONNECTED", or "unknown state". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn relaykit_state_name(state: u32) -> *const c_char {
    name_of!(state, c"unknown state": RELAYKIT_STATE_NO_DETAILS RELAYKIT_STATE_CONNECTING RELAYKIT_STATE_CONNECTED
        RELAYKIT_STATE_RECONNECTING RELAYKIT_STATE_CLOSED
    )
}

/// The name of a `RELAYKIT_REASON_*` or a `RELAYKIT_CLOSE_*`, or "unknown reason". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn relaykit_reason_name(reason: u32) -> *const c_char {
    name_of!(reason, c"unknown reason": RELAYKIT_CLOSE_TIMED_OUT RELAYKIT_CLOSE_GATEWAY_RESTARTED RELAYKIT_CLOSE_RESYNCHRONISE
        RELAYKIT_CLOSE_REPLACED RELAYKIT_CLOSE_SERVER_CHANGED RELAYKIT_CLOSE_UNENCRYPTED
        RELAYKIT_CLOSE_KICKED RELAYKIT_REASON_NONE RELAYKIT_REASON_NEVER_ANSWERED
        RELAYKIT_REASON_NO_LONGER_ANSWERED RELAYKIT_REASON_DETAILS_TOO_OLD RELAYKIT_REASON_OVER_RATE_LIMIT
        RELAYKIT_REASON_TOO_LARGE RELAYKIT_REASON_TOKEN_EXPIRED RELAYKIT_REASON_GATEWAY_FULL
        RELAYKIT_REASON_GATEWAY_DRAINING RELAYKIT_REASON_SERVER_FORBIDDEN RELAYKIT_REASON_SERVER_UNREACHABLE
        RELAYKIT_REASON_SERVER_SILENT RELAYKIT_REASON_OTHER_VERSION RELAYKIT_REASON_PATH_IDLE
        RELAYKIT_REASON_SEAT_ENDED
    )
}
