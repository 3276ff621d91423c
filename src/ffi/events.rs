//! Events.

use std::ffi::c_char;

use super::addr::relaykit_addr;
use super::connection::{reason_code, state_code};
use super::guard::with;
use super::pointers::Out;
use super::router::relaykit_router;
use super::status::{RELAYKIT_NONE, RELAYKIT_OK, name_of, relaykit_status};
use crate::{Event, Reason};

/// The event's `endpoint` is failing while other relays work.
pub const RELAYKIT_EVENT_RELAY_DOWN: u32 = 1;
/// The event's `endpoint` is no longer counted as down.
pub const RELAYKIT_EVENT_RELAY_UP: u32 = 2;
/// No relay answers: they are all dead, the server is quiet or the player is offline.
pub const RELAYKIT_EVENT_ALL_SILENT: u32 = 3;
/// A reply came after `RELAYKIT_EVENT_ALL_SILENT`.
pub const RELAYKIT_EVENT_SILENCE_ENDED: u32 = 4;
/// Fetch fresh details and update the router. It repeats, with back-off, until you do.
pub const RELAYKIT_EVENT_REFRESH_DUE: u32 = 5;
/// You send faster than the relays accept. It comes at most once in 5 s.
pub const RELAYKIT_EVENT_OVER_RATE_LIMIT: u32 = 6;
/// A socket of the library's was made again: because the system broke it, after lasting silence, or for a new match.
pub const RELAYKIT_EVENT_SOCKET_REOPENED: u32 = 7;
/// A native session has heard nothing for 10 s. The gateway keeps the server's packets, by default for 30 s more.
pub const RELAYKIT_EVENT_DISCONNECTED: u32 = 8;
/// A native session is back, and the server's packets follow in order. The event's `missed` counts those that
/// were lost. It also comes after a break of under 10 s, if that lost any.
pub const RELAYKIT_EVENT_RESUMED: u32 = 9;
/// A native session has ended, for `reason`. Unless you were replaced or kicked, your next packet goes out in a new one.
pub const RELAYKIT_EVENT_CLOSED: u32 = 10;
/// It is never raised: a native session splits packets to fit the path.
pub const RELAYKIT_EVENT_TOO_LARGE: u32 = 11;
/// `relaykit_router_status` has another `state` or `reason`, and the event has both.
pub const RELAYKIT_EVENT_STATE_CHANGED: u32 = 12;

/// Something to act on or to show. Ignore kinds that you don't know.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_event {
    /// A `RELAYKIT_EVENT_*`.
    pub kind: u32,
    /// The relay concerned, or all zeros.
    pub endpoint: relaykit_addr,
    /// For `RELAYKIT_EVENT_RESUMED`: how many normal packets the gateway had no room to keep.
    pub missed: u32,
    /// For `RELAYKIT_EVENT_CLOSED`: a `RELAYKIT_CLOSE_*`. For `RELAYKIT_EVENT_STATE_CHANGED`: the new reason, or 0.
    pub reason: u32,
    /// Always 0.
    pub length: u32,
    /// For `RELAYKIT_EVENT_STATE_CHANGED`: the new `RELAYKIT_STATE_*`.
    pub state: u32,
    pub reserved: [u32; 5],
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
            Event::Disconnected => plain(RELAYKIT_EVENT_DISCONNECTED),
            Event::Resumed { missed } => Self { missed, ..plain(RELAYKIT_EVENT_RESUMED) },
            Event::Closed(reason) => {
                Self { reason: reason_code(Some(Reason::Closed(reason))), ..plain(RELAYKIT_EVENT_CLOSED) }
            }
            Event::StateChanged { state, reason } => Self {
                state: state_code(state),
                reason: reason_code(reason),
                ..plain(RELAYKIT_EVENT_STATE_CHANGED)
            },
        }
    }
}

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

/// An event's name, such as "RELAYKIT_EVENT_RELAY_DOWN", or "unknown event". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn relaykit_event_name(kind: u32) -> *const c_char {
    name_of!(kind, c"unknown event": RELAYKIT_EVENT_RELAY_DOWN RELAYKIT_EVENT_RELAY_UP RELAYKIT_EVENT_ALL_SILENT
        RELAYKIT_EVENT_SILENCE_ENDED RELAYKIT_EVENT_REFRESH_DUE RELAYKIT_EVENT_OVER_RATE_LIMIT
        RELAYKIT_EVENT_SOCKET_REOPENED RELAYKIT_EVENT_DISCONNECTED RELAYKIT_EVENT_RESUMED
        RELAYKIT_EVENT_CLOSED RELAYKIT_EVENT_TOO_LARGE RELAYKIT_EVENT_STATE_CHANGED
    )
}
