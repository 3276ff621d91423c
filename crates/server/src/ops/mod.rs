//! A running process: start-up, timers, signals, metrics and logs.

pub(crate) mod clock;
pub(crate) mod control;
pub(crate) mod http;
pub(crate) mod log;
pub(crate) mod metrics;
pub(crate) mod settings;
pub(crate) mod start;
mod upkeep;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

pub(crate) use settings::Settings;
pub use settings::{Job, Options};
pub use start::{check, raise_descriptor_limit, serve};

use crate::net::Role;
use crate::token::EgressId;

/// What all threads share.
pub(crate) struct Process {
    pub role: Role,
    pub settings: ArcSwap<Settings>,
    pub clock: clock::Clock,
    pub metrics: metrics::Metrics,
    pub load: upkeep::Load,
    pub draining: AtomicBool,
    /// At an edge: whether each egress answers its heartbeats.
    pub egresses_up: ArcSwap<BTreeMap<EgressId, bool>>,
    /// Why a session last got no socket, until it is logged.
    pub socket_error: Mutex<Option<io::Error>>,
}

impl Process {
    /// An edge and a beacon have none to count.
    fn sessions(&self) -> Option<usize> {
        self.role.egress().map(|egress| egress.sessions())
    }
}
