//! Policies choose the relay for each packet. Their main signal is which relay each reply came from.

mod adaptive;
mod fallback;
mod rotation;
mod set;

pub use adaptive::Adaptive;
pub use fallback::Fallback;
pub use rotation::Rotation;
pub use set::EndpointSet;

use std::time::Duration;

use crate::Addr;

/// Chooses relays, by their index in the latest list of endpoints.
///
/// The router calls a policy with its lock held, so a policy must be quick and must not call the router.
/// The times that it sees never go backwards.
pub trait Policy: Send {
    /// Gives the endpoints, at least one: before the first pick and after every update.
    fn set_endpoints(&mut self, now_us: u64, endpoints: &[Addr]);

    /// Chooses the endpoint for the next packet. `healthy` holds those that the router has not reported down.
    fn pick(&mut self, now_us: u64, healthy: EndpointSet) -> usize;

    /// A datagram came from this endpoint.
    fn on_reply(&mut self, _now_us: u64, _endpoint: usize) {}

    /// The system refused to send to this endpoint.
    fn on_send_failed(&mut self, _now_us: u64, _endpoint: usize) {}

    /// The game says that its server has stopped acknowledging it, or a keepalive is due and nothing has come since
    /// the last packet. It may be called many times in a row.
    fn on_acks_stalled(&mut self, _now_us: u64) {}

    /// What was learned no longer holds: the network changed, the machine slept or the match ended.
    fn reset(&mut self, _now_us: u64) {}

    /// Endpoints that the policy has given up on for now. The router reports them as down.
    fn benched(&self) -> EndpointSet {
        EndpointSet::default()
    }

    /// Whether only the [`benched`](Self::benched) count as down. Otherwise so does an endpoint that leaves its
    /// packets unanswered for a second, which is unfair to one that gets only a few.
    #[doc(hidden)]
    fn judges_alone(&self) -> bool {
        false
    }

    /// From when the policy would like a spare packet, to test an endpoint without risking one of the game's.
    fn next_probe_us(&self) -> Option<u64> {
        None
    }

    /// Chooses the endpoint for a spare packet: a duplicate or a keepalive. The router offers one from
    /// [`next_probe_us`](Self::next_probe_us) on, if the game allows it and the rate limit has room.
    fn probe(&mut self, _now_us: u64) -> Option<usize> {
        None
    }
}

/// A duration in microseconds, capped so that adding it to a time can't overflow.
pub(crate) fn micros(duration: Duration) -> u64 {
    duration.as_micros().min(1 << 60) as u64
}

/// Lines per-endpoint state up with a new list: those that stay keep theirs, and the rest start afresh.
pub(crate) fn carry_over<T: Clone>(
    old: &[T],
    addr_of: impl Fn(&T) -> Addr,
    endpoints: &[Addr],
    fresh: impl Fn(Addr) -> T,
) -> Vec<T> {
    let state_of =
        |&addr| old.iter().find(|state| addr_of(state) == addr).cloned().unwrap_or_else(|| fresh(addr));
    endpoints.iter().map(state_of).collect()
}
