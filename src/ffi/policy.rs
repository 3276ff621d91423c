//! Swaps the policy, to a built-in one or to one written in C.

use std::ffi::c_void;

use super::addr::relaykit_addr;
use super::guard::with;
use super::pointers::{Growable, User, null, read_growable};
use super::router::relaykit_router;
use super::status::relaykit_status;
use crate::Addr;
use crate::policy::{EndpointSet, Policy};
use crate::router::lock::calling_out;

/// A policy of your own. Only `pick` is required. Endpoints are named by their index in the latest list.
/// The callbacks run on whichever thread is using the router, one at a time. They must be quick, and must
/// not call the library.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_policy {
    /// `sizeof(relaykit_policy)`.
    pub size: u32,
    /// Zero.
    pub reserved: u32,
    /// Passed to each callback.
    pub user: *mut c_void,
    /// Returns the endpoint for the next packet, below `count`. Bit i of `healthy` is clear while endpoint i
    /// is down.
    pub pick: Option<unsafe extern "C" fn(user: *mut c_void, now_us: u64, count: u32, healthy: u64) -> u32>,
    /// Gives the list of endpoints, valid during the call: before the first pick and after every update.
    pub set_endpoints: Option<
        unsafe extern "C" fn(user: *mut c_void, now_us: u64, endpoints: *const relaykit_addr, count: u32),
    >,
    /// A datagram came from this endpoint.
    pub on_reply: Option<unsafe extern "C" fn(user: *mut c_void, now_us: u64, endpoint: u32)>,
    /// A send to this endpoint failed.
    pub on_send_failed: Option<unsafe extern "C" fn(user: *mut c_void, now_us: u64, endpoint: u32)>,
    /// What was learned no longer holds: the network changed, the machine slept or the match ended.
    pub reset: Option<unsafe extern "C" fn(user: *mut c_void, now_us: u64)>,
    /// The last call, once the policy is replaced, or the router and any socket or forwarder on it are freed.
    pub destroy: Option<unsafe extern "C" fn(user: *mut c_void)>,
}

// SAFETY: `repr(C)`, size first, `reserved` in place of padding, and then only nullable pointers.
unsafe impl Growable for relaykit_policy {
    const NAME: &str = "relaykit_policy";
    const FIRST_SIZE: usize = 8 + 7 * size_of::<usize>();
}

struct Custom {
    calls: relaykit_policy,
    user: User,
    count: u32,
}

// SAFETY: the header says that any thread may call back, and the router's lock makes it one at a time.
unsafe impl Send for Custom {}

/// Calls one of C's optional callbacks.
macro_rules! call {
    ($custom:ident.$callback:ident($($argument:expr),*)) => {
        // SAFETY: C's own function with C's own pointer, and arguments that outlive the call.
        $custom.calls.$callback.map(|callback| calling_out(|| unsafe { callback($custom.user.get(), $($argument),*) }))
    };
}

impl Policy for Custom {
    fn set_endpoints(&mut self, now_us: u64, endpoints: &[Addr]) {
        let endpoints: Vec<relaykit_addr> = endpoints.iter().map(|&addr| addr.into()).collect();
        self.count = endpoints.len() as u32;
        call!(self.set_endpoints(now_us, endpoints.as_ptr(), self.count));
    }

    fn pick(&mut self, now_us: u64, healthy: EndpointSet) -> usize {
        call!(self.pick(now_us, self.count, healthy.0)).unwrap_or(0) as usize
    }

    fn on_reply(&mut self, now_us: u64, endpoint: usize) {
        call!(self.on_reply(now_us, endpoint as u32));
    }

    fn on_send_failed(&mut self, now_us: u64, endpoint: usize) {
        call!(self.on_send_failed(now_us, endpoint as u32));
    }

    fn reset(&mut self, now_us: u64) {
        call!(self.reset(now_us));
    }
}

impl Drop for Custom {
    fn drop(&mut self) {
        call!(self.destroy());
    }
}

/// Swaps to a `RELAYKIT_POLICY_*` with the config's settings, also in mid-match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_set_policy(
    router: *mut relaykit_router,
    now_us: u64,
    policy: u32,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.set_policy(now_us, handle.policies.make(policy)?)) }
}

/// Swaps to a policy of your own. The struct is copied. If this fails, `destroy` is not called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_set_custom_policy(
    router: *mut relaykit_router,
    now_us: u64,
    policy: *const relaykit_policy,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let calls = read_growable(policy)?;
            if calls.pick.is_none() {
                return Err(null(if policy.is_null() { "policy" } else { "policy.pick" }));
            }
            // A policy that the router refuses stays the caller's, so none is made before then.
            handle
                .router
                .set_policy_with(now_us, || Box::new(Custom { user: User::new(calls.user), calls, count: 0 }))
        })
    }
}
