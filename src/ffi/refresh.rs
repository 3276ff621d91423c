//! The router's optional refresh thread.

use std::ffi::c_void;

use super::config::timer;
use super::guard::with;
use super::pointers::{User, null};
use super::router::relaykit_router;
use super::status::relaykit_status;
use crate::Refresher;
use crate::router::lock::forbid_in_callback;

/// Fetches fresh details and updates the router.
pub type relaykit_refresh_fn = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// Starts a thread that calls `refresh` whenever a refresh is due, and at once if the router has no details.
/// It replaces any earlier one. The callback may block, and may make any call on the router but this one,
/// stop and free included. If it does not update the router, it is called again with back-off.
/// `interval_ms` replaces the config's unless it is 0; with `RELAYKIT_OFF` only the first details are fetched.
/// An update by a callback that began before another thread's `relaykit_router_reset` is dropped. The thread
/// blocks all signals but faults, and so would a process that it starts. From now on take every `now_us` from
/// `relaykit_now_us`. Errors: SYSTEM, REENTRANT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_start_refresh(
    router: *mut relaykit_router,
    interval_ms: u32,
    refresh: relaykit_refresh_fn,
    user: *mut c_void,
) -> relaykit_status {
    let user = User::new(user);
    // SAFETY: the header's contract for pointers; the callback is C's own function with C's own pointer.
    unsafe {
        with(router, |handle| {
            let refresh = refresh.ok_or_else(|| null("refresh"))?;
            forbid_in_callback()?;
            let interval = (interval_ms != 0).then(|| timer(interval_ms, None));
            handle
                .refresher
                .restart(|| Refresher::start_with(&handle.router, interval, move |_| refresh(user.get())))
        })
    }
}
