//! The router handle: its settings, its life and its details.

use std::ffi::c_char;
use std::time::Duration;

use super::addr::relaykit_addr;
use super::guard::{Handle, free, make, with};
use super::pointers::{Growable, MAX_DATAGRAM, array, optional_text, read_growable, text};
use super::policy::BuiltInPolicies;
use super::status::{RELAYKIT_OFF, relaykit_status};
use crate::error::{Result, error};
use crate::{Details, Router, RouterConfig};

/// The most endpoints that a router takes.
pub const RELAYKIT_MAX_ENDPOINTS: usize = 64;
/// The most bytes that a router ever adds to a payload: the longest token.
pub const RELAYKIT_MAX_OVERHEAD: usize = 768;
const _: () =
    assert!(RELAYKIT_MAX_ENDPOINTS == crate::MAX_ENDPOINTS && RELAYKIT_MAX_OVERHEAD == crate::MAX_OVERHEAD);

/// Steers one player's packets through relays. It does no I/O: you keep your socket.
pub struct relaykit_router {
    pub(super) router: Router,
    pub(super) policies: BuiltInPolicies,
    #[cfg(feature = "net")]
    pub(super) refresher: super::refresh::Slot,
}

impl Handle for relaykit_router {
    const NAME: &str = "router";

    fn poison(&self) {
        self.router.poison();
    }

    fn before_free(&self) {
        #[cfg(feature = "net")]
        self.refresher.stop();
        // A socket or a forwarder may keep the router going, but the log callback ends here.
        let _already_poisoned = self.router.set_logger(None);
    }
}

/// A router's settings. Zero in any field means its default, and the defaults suit GameLift.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct relaykit_router_config {
    /// `sizeof(relaykit_router_config)`.
    pub size: u32,
    /// A `RELAYKIT_POLICY_*`.
    pub policy: u32,
    /// Nonzero: your server tolerates a packet that arrives twice, so a route may have two addresses.
    pub allow_duplicates: u32,
    /// Nonzero: an update without a token fails, instead of connecting straight to the game server.
    pub refuse_direct: u32,
    /// The largest IP packet, headers included: 576 to 65535, or `RELAYKIT_OFF`. Default 1500.
    pub mtu: u32,
    /// The packets a second that the relays accept: up to 10000, or `RELAYKIT_OFF`. Default: what the details
    /// state, as those of relaykit's own gateway do, or else GameLift's 100.
    pub rate_limit: u32,
    /// From an update until the next is requested, or `RELAYKIT_OFF`. Default 60000.
    pub refresh_interval_ms: u32,
    /// From your last packet until a keepalive, or `RELAYKIT_OFF`. Default 5000.
    pub keepalive_interval_ms: u32,
    /// Without any reply until `RELAYKIT_EVENT_ALL_SILENT`, or `RELAYKIT_OFF`. Default 3000.
    pub silence_timeout_ms: u32,
    /// How long an endpoint that an update removed is still heard; `RELAYKIT_OFF`: not at all. Default 30000.
    pub removed_grace_ms: u32,
    /// Fallback: without a reply until it moves on, or `RELAYKIT_OFF`. Default 2000.
    pub fallback_timeout_ms: u32,
    /// Rotation: the period over which replies are counted, or `RELAYKIT_OFF`. Default 500.
    pub rotation_period_ms: u32,
    /// Rotation: a relay under this share of the best count sits out. Up to 100; default 50.
    pub rotation_threshold_percent: u32,
    /// The canonical server address. Default: the first endpoint of the first update.
    pub server: relaykit_addr,
    /// Nonzero: a native session sends every packet by two relays, both ways, so that a relay's death leaves no gap.
    pub redundant: u32,
    /// Nonzero: your game doesn't mind packets that arrive out of order, so `RELAYKIT_POLICY_ADAPTIVE` always uses
    /// all relays in turn. A dead relay then leaves a shorter gap.
    pub allow_reordering: u32,
    /// Nonzero: past the rate limit, packets are left out evenly, and their route has no address. Otherwise they are
    /// all sent, and the relays may drop the end of every second.
    pub thin_excess: u32,
}

// SAFETY: `repr(C)`, size first, and only integers, all aligned to four bytes.
unsafe impl Growable for relaykit_router_config {
    const NAME: &str = "relaykit_router_config";
    const FIRST_SIZE: usize = 80;
}

/// A setting in which zero means `default`, and `RELAYKIT_OFF` none.
pub(super) fn setting<T>(value: u32, default: Option<T>, convert: impl FnOnce(u32) -> T) -> Option<T> {
    match value {
        0 => default,
        RELAYKIT_OFF => None,
        value => Some(convert(value)),
    }
}

pub(super) fn timer(milliseconds: u32, default: Option<Duration>) -> Option<Duration> {
    setting(milliseconds, default, |milliseconds| Duration::from_millis(milliseconds.into()))
}

impl relaykit_router {
    fn new(config: relaykit_router_config) -> Result<Self> {
        let default = RouterConfig::default();
        let router = Router::new(RouterConfig {
            allow_duplicates: config.allow_duplicates != 0,
            allow_reordering: config.allow_reordering != 0,
            thin_excess: config.thin_excess != 0,
            fixed_rate_limit: config.rate_limit != 0,
            redundant: config.redundant != 0,
            refuse_direct: config.refuse_direct != 0,
            server: config.server.unless_zero(),
            mtu: setting(config.mtu, default.mtu, u32::from),
            rate_limit: setting(config.rate_limit, default.rate_limit, u32::from),
            refresh_interval: timer(config.refresh_interval_ms, default.refresh_interval),
            keepalive_interval: timer(config.keepalive_interval_ms, default.keepalive_interval),
            silence_timeout: timer(config.silence_timeout_ms, default.silence_timeout),
            removed_grace: timer(config.removed_grace_ms, Some(default.removed_grace)).unwrap_or_default(),
        })?;
        let policies = BuiltInPolicies::new(&config)?;
        router.set_policy(0, policies.make(config.policy)?)?;
        Ok(Self {
            router,
            policies,
            #[cfg(feature = "net")]
            refresher: Default::default(),
        })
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

/// Replaces the endpoints ("ip:port") and the token together. One endpoint with a NULL or empty token means
/// direct mode. Endpoints that stay keep their health. Errors: INVALID_INPUT, DIRECT_REFUSED.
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

/// Like `relaykit_router_update`, with the `SessionKey` that makes a native session. It may be NULL or empty.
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

/// The same from a GetPlayerConnectionDetails answer of up to 1 MiB, as your backend sent or wrapped it.
/// `player_id` may be NULL when it holds one player. Errors: INVALID_INPUT, DIRECT_REFUSED.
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

/// Sets what keepalives carry: a packet that your server ignores. By default they reach it as empty
/// datagrams. Errors: PAYLOAD_TOO_LARGE.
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

/// Readies the router for the next match. It keeps its settings, policy and callbacks, and forgets the
/// details, the canonical address, statistics and events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_reset(router: *mut relaykit_router) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.reset()) }
}
