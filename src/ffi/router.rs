//! The router handle: its settings, its life and its details.

use std::ffi::c_char;

use super::config::{BuiltInPolicies, relaykit_router_config, router_config};
use super::guard::{Handle, free, make, with};
use super::pointers::{MAX_DATAGRAM, array, optional_text, read_growable, text};
use super::status::relaykit_status;
use crate::error::{Result, error};
use crate::router::lock::forbid_in_callback;
use crate::{Details, Router};

/// The most endpoints that a router takes.
pub const RELAYKIT_MAX_ENDPOINTS: usize = 64;
/// The most bytes that a router ever adds to a payload: the longest token.
pub const RELAYKIT_MAX_OVERHEAD: usize = 768;
/// The longest packet of yours or your server's that a native session carries.
pub const RELAYKIT_MAX_NATIVE_PAYLOAD: usize = 4096;
const _: () = assert!(RELAYKIT_MAX_NATIVE_PAYLOAD == crate::MAX_NATIVE_PAYLOAD);
const _: () =
    assert!(RELAYKIT_MAX_ENDPOINTS == crate::MAX_ENDPOINTS && RELAYKIT_MAX_OVERHEAD == crate::MAX_OVERHEAD);

/// Steers one player's packets through relays. It does no I/O: you keep your socket.
pub struct relaykit_router {
    pub(super) router: Router,
    pub(super) policies: BuiltInPolicies,
    #[cfg(feature = "net")]
    pub(super) refresher: crate::net::RefresherSlot,
}

impl Handle for relaykit_router {
    const NAME: &str = "router";

    fn poison(&self) {
        self.router.poison();
    }

    fn before_free(&self) {
        self.stop_refresh();
        // A socket or a forwarder may keep the router going, but the log callback ends here.
        let _already_poisoned = self.router.set_logger(None);
    }
}

impl relaykit_router {
    fn new(config: relaykit_router_config) -> Result<Self> {
        let router = Router::new(router_config(&config))?;
        let policies = BuiltInPolicies::new(&config)?;
        router.set_policy(0, policies.make(config.policy)?)?;
        Ok(Self {
            router,
            policies,
            #[cfg(feature = "net")]
            refresher: Default::default(),
        })
    }

    fn stop_refresh(&self) {
        #[cfg(feature = "net")]
        self.refresher.stop();
    }
}

/// Makes a router, which you free with `relaykit_router_free`. `config` may be NULL. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_new(
    config: *const relaykit_router_config,
    out: *mut *mut relaykit_router,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { make(out, || relaykit_router::new(read_growable(config)?)) }
}

/// Stops the refresh thread as `relaykit_router_stop_refresh` does, and frees the router. No other thread of
/// yours may still be using it. Inside a log or policy callback it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_free(router: *mut relaykit_router) {
    // SAFETY: the header's contract for pointers.
    unsafe { free(router) }
}

// C++'s `Router` calls it, so it is there without `net` too.
/// Stops the thread of `relaykit_router_start_refresh`, if there is one. It waits for a running callback, unless that
/// callback is the caller, so don't hold a lock of yours that the callback takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_stop_refresh(router: *mut relaykit_router) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            forbid_in_callback()?;
            handle.stop_refresh();
            Ok(())
        })
    }
}

/// Replaces the endpoints ("ip:port") and the token together. One endpoint with a NULL or empty token means
/// direct mode. Endpoints that stay keep their health. Until `relaykit_router_reset`, no kind of update takes a match
/// from encrypted to plain, or from relayed to direct. Errors: INVALID_INPUT, DIRECT_REFUSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_update(
    router: *mut relaykit_router,
    now_us: u64,
    endpoints: *const *const c_char,
    count: usize,
    token_base64: *const c_char,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        relaykit_router_update_with_key(router, now_us, endpoints, count, token_base64, std::ptr::null())
    }
}

/// Replaces the endpoints ("ip:port"), the token and the `SessionKey` together. A key makes a native session, and
/// NULL or "" a plain one. Endpoints that stay keep their health. Errors: INVALID_INPUT, DIRECT_REFUSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_update_with_key(
    router: *mut relaykit_router,
    now_us: u64,
    endpoints: *const *const c_char,
    count: usize,
    token_base64: *const c_char,
    session_key_base64: *const c_char,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            if count > RELAYKIT_MAX_ENDPOINTS {
                return Err(error!(
                    InvalidInput,
                    "{count} endpoints are too many: the limit is {RELAYKIT_MAX_ENDPOINTS}"
                ));
            }
            let endpoints = array(endpoints, count, count, "endpoints")?.iter();
            let endpoints =
                endpoints.map(|&endpoint| text(endpoint, "an endpoint")).collect::<Result<Vec<_>>>()?;
            let token = optional_text(token_base64, "token_base64")?.unwrap_or_default();
            let key = optional_text(session_key_base64, "session_key_base64")?.unwrap_or_default();
            handle.router.update(now_us, Details::parse(endpoints, token)?.with_session_key(key)?)
        })
    }
}

/// Replaces the endpoints and the token from a GetPlayerConnectionDetails answer of up to 1 MiB, as your backend
/// sent or wrapped it. `player_id` may be NULL when it holds one player. Errors: INVALID_INPUT, DIRECT_REFUSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_update_json(
    router: *mut relaykit_router,
    now_us: u64,
    json: *const u8,
    len: usize,
    player_id: *const c_char,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let json = array(json, len, isize::MAX as usize, "json")?;
            handle.router.update(now_us, Details::from_json(json, optional_text(player_id, "player_id")?)?)
        })
    }
}

/// Sets what keepalives carry: a packet that your server ignores. Without one, relaykit's gateway passes no
/// keepalive on, and GameLift passes 12 bytes that common network libraries ignore. Errors: PAYLOAD_TOO_LARGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_set_keepalive_payload(
    router: *mut relaykit_router,
    payload: *const u8,
    len: usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            handle.router.set_keepalive_payload(array(payload, len, MAX_DATAGRAM, "payload")?)
        })
    }
}

/// Reports that your server has stopped acknowledging your packets, which moves them to another relay at once.
/// Replies can't show that a relay has failed on the way up alone. Calls right after a move do nothing, so you may
/// call it every tick until the stall ends. Native sessions, Rotation and custom policies ignore it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_acks_stalled(
    router: *mut relaykit_router,
    now_us: u64,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.acks_stalled(now_us)) }
}

/// Reports a new network or a new socket. All relays get a fresh chance, and a refresh falls due.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_network_changed(
    router: *mut relaykit_router,
    now_us: u64,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.network_changed(now_us)) }
}

/// Leaves the match. Relaykit's gateway gets a goodbye after your last packets, and frees the connection at once: go on
/// draining `relaykit_router_poll_transmit`, which a `relaykit_socket` does by itself. Keepalives and probes then
/// stop, and refreshes go on. Your next packet connects again, and for a minute or more the server sees the same
/// address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_close(router: *mut relaykit_router, now_us: u64) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.close(now_us)) }
}

/// Readies the router for the next match, as a new client. It keeps its settings, policy and callbacks, and forgets
/// the details, the canonical address, statistics and events. The last match's waiting packets and its goodbye still
/// come from `relaykit_router_poll_transmit`, ahead of the next match's. The call does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_reset(router: *mut relaykit_router) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.reset()) }
}
