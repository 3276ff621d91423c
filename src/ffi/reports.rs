//! What the router reports: sizes, statistics and log lines.

use std::ffi::{CString, c_char, c_void};

use super::addr::relaykit_addr;
use super::guard::with;
use super::pointers::{Growable, OutArray, User, write_growable};
use super::router::relaykit_router;
use super::status::{RELAYKIT_OFF, relaykit_status};
use crate::{EndpointStats, LogLevel, Logger, Mode};

/// Packets go through relays, with a token.
pub const RELAYKIT_MODE_RELAYED: u32 = 1;
/// Packets go straight to the game server.
pub const RELAYKIT_MODE_DIRECT: u32 = 2;

/// A log line about something that players may notice.
pub const RELAYKIT_LOG_WARNING: u32 = 1;
/// A log line about normal running.
pub const RELAYKIT_LOG_INFO: u32 = 2;

/// What you need to know before you connect.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_info {
    /// `sizeof(relaykit_info)`.
    pub size: u32,
    /// A `RELAYKIT_MODE_*`.
    pub mode: u32,
    /// The canonical server address. It stays the same until `relaykit_router_reset`.
    pub server: relaykit_addr,
    /// The bytes added to each payload now.
    pub overhead: u32,
    /// The largest payload that fits the MTU now. A native session splits larger ones.
    pub max_payload: u32,
    /// The largest payload that fits the MTU whatever a later update brings.
    pub guaranteed_payload: u32,
    /// The packets a second that the relays accept; `RELAYKIT_OFF` in direct mode or with no limit.
    pub rate_limit: u32,
    /// 1 if the details held a `SessionKey`, which makes this a native session; otherwise 0.
    pub is_native: u32,
    /// The version of the protocol while a native session is open, and otherwise 0.
    pub native_version: u32,
}

// SAFETY: `repr(C)`, size first, and only integers, all aligned to four bytes.
unsafe impl Growable for relaykit_info {
    const NAME: &str = "relaykit_info";
    const FIRST_SIZE: usize = 56;
}

/// Totals since the router was made or reset. Bytes are whole datagrams, token included.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_stats {
    /// `sizeof(relaykit_stats)`.
    pub size: u32,
    pub reserved: u32,
    /// Datagrams routed, the library's own included.
    pub packets_sent: u64,
    pub bytes_sent: u64,
    pub packets_received: u64,
    pub bytes_received: u64,
    pub keepalives_sent: u64,
    /// Duplicates and keepalives that tested a relay that was out of use, or a native session's measurements.
    pub probes_sent: u64,
    /// Datagrams past the rate limit, which the relays probably dropped, or which were left out or refused.
    pub over_rate_limit: u64,
    /// Datagrams that came from no relay of ours.
    pub foreign_received: u64,
    /// Events lost because nobody polled them.
    pub events_dropped: u64,
    /// Game packets that a native session sent again, after leaving a relay.
    pub packets_resent: u64,
    /// The sum of `missed` over every `RELAYKIT_EVENT_RESUMED`.
    pub packets_missed: u64,
    /// The server's packets that were lost on the way, and that a native session repaired from a copy.
    pub packets_repaired: u64,
    /// Packets that the library dropped: yours that had waited too long to be sent or that a forwarder could not send,
    /// and the server's that lacked a piece or that a forwarder could not hand over.
    pub packets_given_up: u64,
    /// Datagrams from your relays that were refused: malformed, forged, seen before or left from the last match. With
    /// `redundant`, each second copy is among them.
    pub packets_refused: u64,
}

// SAFETY: `repr(C)`, size first, and only integers, with `reserved` in place of padding.
unsafe impl Growable for relaykit_stats {
    const NAME: &str = "relaykit_stats";
    const FIRST_SIZE: usize = 120;
}

/// One endpoint's record since it was first listed.
#[repr(C)]
pub struct relaykit_endpoint_stats {
    pub addr: relaykit_addr,
    /// 0 from `RELAYKIT_EVENT_RELAY_DOWN` until `RELAYKIT_EVENT_RELAY_UP`; otherwise 1.
    pub healthy: u32,
    pub times_down: u32,
    pub packets_sent: u64,
    pub packets_received: u64,
    pub send_failures: u64,
    /// When its latest datagram came, or 0.
    pub last_heard_us: u64,
    /// 1 once a native session has measured this relay's round trip, jitter and loss; otherwise those are 0.
    pub measured: u32,
    /// To the gateway and back, the wait for you to read your socket included: the median of the last 8 probes.
    pub round_trip_us: u32,
    /// The mean distance of this relay's last 8 round trips from their median.
    pub jitter_us: u32,
    /// The share of the last 32 probes that got no answer, from 0 to 1.
    pub loss: f32,
    pub reserved: [u32; 12],
}

impl From<EndpointStats> for relaykit_endpoint_stats {
    fn from(stats: EndpointStats) -> Self {
        Self {
            addr: stats.addr.into(),
            healthy: stats.healthy.into(),
            times_down: stats.times_down,
            packets_sent: stats.packets_sent,
            packets_received: stats.packets_received,
            send_failures: stats.send_failures,
            last_heard_us: stats.last_heard_us.unwrap_or(0),
            measured: stats.quality.is_some().into(),
            round_trip_us: stats.quality.map_or(0, |quality| quality.round_trip_us),
            jitter_us: stats.quality.map_or(0, |quality| quality.jitter_us),
            loss: stats.quality.map_or(0.0, |quality| quality.loss),
            reserved: Default::default(),
        }
    }
}

/// Takes one line of the log, valid during the call, and a `RELAYKIT_LOG_*`.
pub type relaykit_log_fn = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, line: *const c_char)>;

/// The canonical address, the mode, the payload sizes and the rate limit. Errors: NO_DETAILS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_info(
    router: *mut relaykit_router,
    info: *mut relaykit_info,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let now = handle.router.info()?;
            let filled = relaykit_info {
                size: 0,
                mode: if now.mode == Mode::Direct { RELAYKIT_MODE_DIRECT } else { RELAYKIT_MODE_RELAYED },
                server: now.server.into(),
                is_native: now.native.into(),
                native_version: now.native_version.map_or(0, u32::from),
                overhead: now.overhead as u32,
                max_payload: now.max_payload as u32,
                guaranteed_payload: now.guaranteed_payload as u32,
                rate_limit: now.rate_limit.unwrap_or(RELAYKIT_OFF),
            };
            write_growable(info, filled)
        })
    }
}

/// The totals for this match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_stats(
    router: *mut relaykit_router,
    stats: *mut relaykit_stats,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let totals = handle.router.stats()?;
            let filled = relaykit_stats {
                size: 0,
                reserved: 0,
                packets_sent: totals.packets_sent,
                bytes_sent: totals.bytes_sent,
                packets_received: totals.packets_received,
                bytes_received: totals.bytes_received,
                keepalives_sent: totals.keepalives_sent,
                probes_sent: totals.probes_sent,
                over_rate_limit: totals.over_rate_limit,
                foreign_received: totals.foreign_received,
                events_dropped: totals.events_dropped,
                packets_resent: totals.packets_resent,
                packets_missed: totals.packets_missed,
                packets_repaired: totals.packets_repaired,
                packets_given_up: totals.packets_given_up,
                packets_refused: totals.packets_refused,
            };
            write_growable(stats, filled)
        })
    }
}

/// Each current endpoint's record, in the order of the latest update. `*count` is set to their number, also
/// when they don't fit; `RELAYKIT_MAX_ENDPOINTS` always do. Errors: BUFFER_TOO_SMALL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_endpoints(
    router: *mut relaykit_router,
    endpoints: *mut relaykit_endpoint_stats,
    capacity: usize,
    count: *mut usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let (out, records) =
                (OutArray::new(endpoints, capacity, count, "endpoints")?, handle.router.endpoints()?);
            out.set(records.into_iter().map(Into::into))
        })
    }
}

/// Sets the log callback, or removes it with NULL; the old one is not called again. It runs on whichever
/// thread is using the router, one line at a time. It must be quick, and must not call the library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_set_log(
    router: *mut relaykit_router,
    log: relaykit_log_fn,
    user: *mut c_void,
) -> relaykit_status {
    let user = User::new(user);
    let logger = |log: unsafe extern "C" fn(_, _, _)| -> Logger {
        Box::new(move |level, line| {
            let level = if level == LogLevel::Warning { RELAYKIT_LOG_WARNING } else { RELAYKIT_LOG_INFO };
            // SAFETY: C's own function with C's own pointer, and a line that outlives the call.
            unsafe { log(user.get(), level, CString::new(line).unwrap_or_default().as_ptr()) }
        })
    };
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.set_logger(log.map(logger))) }
}
