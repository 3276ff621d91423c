//! Waits for the players to leave.

use std::time::Duration;

use relaykit_gateway::config::Runtime;
use relaykit_gateway::net::Node;
use tracing::{info, warn};

/// A process has drained when it has no session, and has passed nothing on for this long. A game that remakes its socket
/// is back sooner.
const QUIET: Duration = Duration::from_secs(1);

pub struct Drain {
    deadline: Duration,
    activity: u64,
    last_packet: Duration,
}

impl Drain {
    pub fn start(node: &Node, now: Duration) -> Self {
        node.refuse_newcomers();
        let Runtime { drain_seconds, edge_drain_seconds, .. } = node.settings.load().config.runtime;
        let sessions = node.sessions();
        let seconds = if sessions.is_some() { drain_seconds } else { edge_drain_seconds };
        info!(sessions, at_most_seconds = seconds.0, "draining; signal again to stop at once");
        Self { deadline: now + seconds.seconds(), activity: 0, last_packet: now }
    }

    pub fn is_over(&mut self, node: &Node, now: Duration) -> bool {
        let activity = node.activity();
        if activity != self.activity {
            (self.activity, self.last_packet) = (activity, now);
        }
        let idle = node.sessions().unwrap_or(0) == 0 && now >= self.last_packet + QUIET;
        let cut_short = !idle && now >= self.deadline;
        if cut_short && node.sessions() != Some(0) {
            warn!(sessions = node.sessions(), "the drain's time is up, with players still here");
        }
        idle || cut_short
    }
}
