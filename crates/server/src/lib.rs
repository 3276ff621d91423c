//! The self-hosted side of relaykit. This library serves the `relaykit-server` program, its tests and its fuzz
//! targets, and promises no stable API. docs/gateway-protocol.md specifies the formats.
//!
//! Of the relays, only `net` and `ops` touch a socket or a clock. Everything else takes time and bytes as arguments.

#[cfg(not(target_os = "linux"))]
compile_error!("relaykit-server runs on Linux only; choose the other packages with --package");

#[cfg(feature = "backend")]
pub mod backend;
pub mod config;
pub mod details;
pub mod keys;
pub mod link;
pub mod ops;
pub mod tally;
pub mod token;

mod beacon;
mod class;
mod egress;
mod fields;
mod limits;
mod net;
mod text_file;

use std::net::SocketAddr;
use std::time::Duration;

pub use relaykit_proto::wire::MAX_PAYLOAD;

/// One moment on both clocks. Limits and timers use only the steady one, so setting the date can't upset them.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Since this process started.
    pub steady: Duration,
    /// Since 1970.
    pub unix: Duration,
}

/// The two ends of a datagram, as one of our sockets saw them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flow {
    pub remote: SocketAddr,
    pub local: SocketAddr,
}

#[cfg(test)]
mod fixtures {
    use super::*;

    pub const SPECIFICATION: &str = include_str!("../../../docs/gateway-protocol.md");

    /// The key of the specification's test vectors.
    pub const KEY: &str = "relaykit-key-v1:AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

    pub fn keys() -> keys::Keys {
        keys::Keys::parse(KEY).unwrap()
    }

    pub fn at(millis: u64) -> Now {
        let steady = Duration::from_millis(millis);
        Now { steady, unix: Duration::from_secs(1_800_000_000) + steady }
    }

    pub fn addr(text: &str) -> SocketAddr {
        text.parse().unwrap()
    }
}
