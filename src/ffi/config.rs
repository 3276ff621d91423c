//! A router's settings, and the built-in policies that they choose and tune.

use std::time::Duration;

use super::addr::relaykit_addr;
use super::pointers::Growable;
use super::status::RELAYKIT_OFF;
use crate::RouterConfig;
use crate::error::{Result, error};
use crate::policy::{Adaptive, Fallback, Policy, Rotation};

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
    /// The packets a second that the relays accept: up to 10000, or `RELAYKIT_OFF`. Default: what
    /// relaykit's own gateway or its details state, or else GameLift's 100.
    pub rate_limit: u32,
    /// The time from an update until the next is requested, or `RELAYKIT_OFF`. Default 60000.
    pub refresh_interval_ms: u32,
    /// The time from your last packet until a keepalive, or `RELAYKIT_OFF`. Default 5000, or 12000 on GameLift unless
    /// you have set a keepalive payload.
    pub keepalive_interval_ms: u32,
    /// The time without any reply until `RELAYKIT_EVENT_ALL_SILENT`, or `RELAYKIT_OFF`. Default 3000.
    pub silence_timeout_ms: u32,
    /// How long an endpoint that an update removed is still heard; `RELAYKIT_OFF`: not at all. Default 30000.
    pub removed_grace_ms: u32,
    /// How long the Fallback policy waits for a reply before it moves on, or `RELAYKIT_OFF`. Default 2000.
    pub fallback_timeout_ms: u32,
    /// The period over which the Rotation policy counts replies, or `RELAYKIT_OFF`. Default 500.
    pub rotation_period_ms: u32,
    /// The Rotation policy leaves out a relay under this share of the best one's replies. Up to 100; default 50.
    pub rotation_threshold_percent: u32,
    /// The canonical server address. Default: the first endpoint of the first update.
    pub server: relaykit_addr,
    /// Nonzero: a native session sends every packet by two relays, both ways, so that a relay's death leaves no gap.
    pub redundant: u32,
    /// Nonzero: your game doesn't mind packets that arrive out of order, so `RELAYKIT_POLICY_ADAPTIVE` always uses
    /// all relays in turn. A dead relay then leaves a shorter gap.
    pub allow_reordering: u32,
    /// Nonzero: past the rate limit, packets are left out evenly, and their route has no address. Otherwise a plain
    /// session sends them all, and the relays may drop the end of every second, while a native session gives
    /// `RELAYKIT_ERROR_OVER_LIMIT`.
    pub thin_excess: u32,
    /// Nonzero: a native session never carries a copy of an earlier packet along, in either direction. That saves
    /// bytes on a lossy link, and leaves the loss to your game.
    pub no_repair: u32,
    /// Nonzero: an update without a `SessionKey` fails, since it would leave your packets readable.
    pub require_encryption: u32,
    /// It has no effect: `RELAYKIT_EVENT_STATE_CHANGED` is always raised.
    pub state_events: u32,
}

// SAFETY: `repr(C)`, size first, and only integers, all aligned to four bytes.
unsafe impl Growable for relaykit_router_config {
    const NAME: &str = "relaykit_router_config";
    const FIRST_SIZE: usize = 100;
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

pub(super) fn router_config(config: &relaykit_router_config) -> RouterConfig {
    let default = RouterConfig::default();
    RouterConfig {
        allow_duplicates: config.allow_duplicates != 0,
        allow_reordering: config.allow_reordering != 0,
        thin_excess: config.thin_excess != 0,
        redundant: config.redundant != 0,
        no_repair: config.no_repair != 0,
        require_encryption: config.require_encryption != 0,
        refuse_direct: config.refuse_direct != 0,
        server: config.server.unless_zero(),
        mtu: setting(config.mtu, default.mtu, u32::from),
        rate_limit: setting(config.rate_limit, default.rate_limit, u32::from),
        refresh_interval: timer(config.refresh_interval_ms, default.refresh_interval),
        keepalive_interval: timer(config.keepalive_interval_ms, default.keepalive_interval),
        silence_timeout: timer(config.silence_timeout_ms, default.silence_timeout),
        removed_grace: timer(config.removed_grace_ms, Some(default.removed_grace)).unwrap_or_default(),
    }
}

/// The default policy, which keeps nearly all packets in order: the fastest relay, left after a few missed replies,
/// or all relays in turn while they are equally fast. It needs no tuning.
pub const RELAYKIT_POLICY_ADAPTIVE: u32 = 0;
/// A policy that uses one relay until it goes quiet, then the next.
pub const RELAYKIT_POLICY_FALLBACK: u32 = 1;
/// A policy that uses all relays in turn, and leaves out for a period those that bring few replies.
/// It needs 30 or more replies a second.
pub const RELAYKIT_POLICY_ROTATION: u32 = 2;

/// The built-in policies with a config's settings, ready to be copied.
pub(super) struct BuiltInPolicies {
    adaptive: Adaptive,
    fallback: Fallback,
    rotation: Rotation,
}

impl BuiltInPolicies {
    pub fn new(config: &relaykit_router_config) -> Result<Self> {
        let default_percent = Rotation::DEFAULT_THRESHOLD_PERCENT.into();
        let percent =
            setting(config.rotation_threshold_percent, Some(default_percent), u32::from).unwrap_or(0);
        if percent > 100 {
            return Err(error!(
                InvalidArgument,
                "rotation_threshold_percent is {percent}: it must be at most 100"
            ));
        }
        let duration = |milliseconds, default| timer(milliseconds, Some(default)).unwrap_or(Duration::MAX);
        Ok(Self {
            adaptive: if config.allow_reordering == 0 { Adaptive::default() } else { Adaptive::unordered() },
            fallback: Fallback::new(duration(config.fallback_timeout_ms, Fallback::DEFAULT_TIMEOUT)),
            rotation: Rotation::new(
                duration(config.rotation_period_ms, Rotation::DEFAULT_PERIOD),
                percent as u8,
            ),
        })
    }

    pub fn make(&self, policy: u32) -> Result<Box<dyn Policy>> {
        match policy {
            RELAYKIT_POLICY_ADAPTIVE => Ok(Box::new(self.adaptive.clone())),
            RELAYKIT_POLICY_FALLBACK => Ok(Box::new(self.fallback.clone())),
            RELAYKIT_POLICY_ROTATION => Ok(Box::new(self.rotation.clone())),
            _ => Err(error!(InvalidArgument, "policy is {policy}, which is no RELAYKIT_POLICY_* value")),
        }
    }
}
