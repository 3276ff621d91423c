//! What the router reports: events, sizes, statistics and log lines.

use std::ffi::{CString, c_char, c_void};

use super::addr::relaykit_addr;
use super::guard::with;
use super::pointers::{Growable, Out, OutArray, User, write_growable};
use super::router::relaykit_router;
use super::status::{RELAYKIT_NONE, RELAYKIT_OFF, RELAYKIT_OK, relaykit_status};
use crate::{EndpointStats, Event, LogLevel, Logger, Mode};

/// `endpoint` is failing while other relays work.
pub const RELAYKIT_EVENT_RELAY_DOWN: u32 = 1;
/// `endpoint` is no longer counted as down.
pub const RELAYKIT_EVENT_RELAY_UP: u32 = 2;
/// No relay answers: they are all dead, the server is quiet or the player is offline.
pub const RELAYKIT_EVENT_ALL_SILENT: u32 = 3;
/// A reply came after `RELAYKIT_EVENT_ALL_SILENT`.
pub const RELAYKIT_EVENT_SILENCE_ENDED: u32 = 4;
/// Fetch fresh details and update the router. It repeats, with back-off, until you do.
pub const RELAYKIT_EVENT_REFRESH_DUE: u32 = 5;
/// You send faster than the relays accept. It comes at most once in 5 s.
pub const RELAYKIT_EVENT_OVER_RATE_LIMIT: u32 = 6;
/// The system broke a socket of the library's, and it was made again, on the same port where possible.
pub const RELAYKIT_EVENT_SOCKET_REOPENED: u32 = 7;

/// Packets go through relays, with a token.
pub const RELAYKIT_MODE_RELAYED: u32 = 1;
/// Packets go straight to the game server.
pub const RELAYKIT_MODE_DIRECT: u32 = 2;

/// Players may notice.
pub const RELAYKIT_LOG_WARNING: u32 = 1;
/// Part of normal running.
pub const RELAYKIT_LOG_INFO: u32 = 2;

/// Something to act on or to show. Ignore kinds that you don't know.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_event {
    /// A `RELAYKIT_EVENT_*`.
    pub kind: u32,
    /// The relay concerned, or all zeros.
    pub endpoint: relaykit_addr,
    pub reserved: [u32; 9],
}

impl From<Event> for relaykit_event {
    fn from(event: Event) -> Self {
        let plain = |kind| Self { kind, ..Self::default() };
        match event {
            Event::RelayDown(relay) => Self { endpoint: relay.into(), ..plain(RELAYKIT_EVENT_RELAY_DOWN) },
            Event::RelayUp(relay) => Self { endpoint: relay.into(), ..plain(RELAYKIT_EVENT_RELAY_UP) },
            Event::AllSilent => plain(RELAYKIT_EVENT_ALL_SILENT),
            Event::SilenceEnded => plain(RELAYKIT_EVENT_SILENCE_ENDED),
            Event::RefreshDue => plain(RELAYKIT_EVENT_REFRESH_DUE),
            Event::OverRateLimit => plain(RELAYKIT_EVENT_OVER_RATE_LIMIT),
            Event::SocketReopened => plain(RELAYKIT_EVENT_SOCKET_REOPENED),
        }
    }
}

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
    /// The largest payload that fits the MTU now.
    pub max_payload: u32,
    /// The largest payload that fits the MTU whatever a later update brings.
    pub guaranteed_payload: u32,
    /// The packets a second that the relays accept; `RELAYKIT_OFF` in direct mode or with no limit.
    pub rate_limit: u32,
}

// SAFETY: `repr(C)`, size first, and only integers, all aligned to four bytes.
unsafe impl Growable for relaykit_info {
    const NAME: &str = "relaykit_info";
    const FIRST_SIZE: usize = 48;
}

/// Totals since the router was made or reset. Bytes are whole datagrams, token included.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_stats {
    /// `sizeof(relaykit_stats)`.
    pub size: u32,
    pub reserved: u32,
    /// The library's own datagrams included.
    pub packets_sent: u64,
    pub bytes_sent: u64,
    pub packets_received: u64,
    pub bytes_received: u64,
    pub keepalives_sent: u64,
    /// Duplicates and keepalives that tested a benched relay.
    pub probes_sent: u64,
    /// Datagrams sent past the rate limit, which the relays probably dropped.
    pub over_rate_limit: u64,
    /// Datagrams from strangers.
    pub foreign_received: u64,
    /// Events lost because nobody polled them.
    pub events_dropped: u64,
}

// SAFETY: `repr(C)`, size first, and only integers, with `reserved` in place of padding.
unsafe impl Growable for relaykit_stats {
    const NAME: &str = "relaykit_stats";
    const FIRST_SIZE: usize = 80;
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
    pub reserved: [u32; 16],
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
            reserved: Default::default(),
        }
    }
}

/// Takes one line, valid during the call, and a `RELAYKIT_LOG_*`.
pub type relaykit_log_fn = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, line: *const c_char)>;

/// Call each tick while it returns `RELAYKIT_OK`. The queue holds 256 events, and drops the oldest beyond that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_poll_event(
    router: *mut relaykit_router,
    now_us: u64,
    event: *mut relaykit_event,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let out = Out::new(event, "event")?;
            Ok(handle.router.poll_event(now_us)?.map_or(RELAYKIT_NONE, |event| {
                out.set(event.into());
                RELAYKIT_OK
            }))
        })
    }
}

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
