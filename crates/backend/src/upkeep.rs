//! What goes on between requests: the queue's ticks, placements, and the edges' health checks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::info;

use super::Backend;
use super::provider::{self, Error, Failure, Progress};
use super::queue::{Lease, Outcome};

const TICK: Duration = Duration::from_millis(100);
const RECONNECT: Duration = Duration::from_millis(500);
const HEALTH_CHECK: Duration = Duration::from_secs(1);
/// Calls about placements that this backend makes at once.
const MAX_CALLS: usize = 32;
/// Longer than any GameLift queue waits by default, so it ends only a placement that can't be followed.
const PLACEMENT_LIMIT_MS: u64 = 15 * 60 * 1000;

pub struct Ticker {
    backend: Arc<Backend>,
    calls: JoinSet<()>,
}

impl Ticker {
    pub fn new(backend: Arc<Backend>) -> Self {
        Self { backend, calls: JoinSet::new() }
    }

    pub async fn run(mut self) {
        loop {
            let pause = self.tick().await;
            sleep(pause).await;
        }
    }

    /// Returns the time until the next.
    pub async fn tick(&mut self) -> Duration {
        self.try_tick().await.unwrap_or_else(|cause| {
            self.backend.metrics.queue_up.set(0);
            self.backend.queue_failed(&cause);
            RECONNECT
        })
    }

    async fn try_tick(&mut self) -> Result<Duration> {
        while self.calls.try_join_next().is_some() {}
        let backend = &self.backend;
        let settings = backend.settings.load_full();
        let mut tick =
            backend.queue.tick(backend.now(), &settings.rules, MAX_CALLS - self.calls.len()).await?;
        for lease in tick.leases.drain(..) {
            self.calls.spawn(place(Arc::clone(backend), lease));
        }
        // Only new settings are listed, so that two backends in the middle of a rollout don't take turns.
        if !tick.listed || !settings.is_listed.load(Relaxed) {
            tick.seats = backend.queue.list(backend.now(), &settings.rules, &settings.servers).await?;
            settings.is_listed.store(true, Relaxed);
        }
        if backend.metrics.queue_up.get() == 0 {
            info!(waiting = tick.waiting, seated = tick.seated, "the queue is up");
        }
        backend.metrics.ticked(&tick);
        Ok(if tick.more { Duration::ZERO } else { TICK })
    }
}

async fn place(backend: Arc<Backend>, lease: Lease) {
    let (settings, id) = (backend.settings.load_full(), &lease.placement.id);
    let call =
        if lease.started { settings.provider.poll(id) } else { settings.provider.start(&lease.placement) };
    let progress =
        provider::in_time(call).await.inspect_err(|error| backend.provider_failed("placement", error));
    let outcome = outcome(progress, lease.age_ms);
    let result = match outcome {
        Outcome::Later { .. } => None,
        Outcome::Placed { .. } => Some("ok"),
        Outcome::Failed { .. } => Some("failed"),
    };
    // If this fails, the lease runs out and some backend asks again.
    match (backend.queue.settle(backend.now(), &settings.rules, id, outcome).await, result) {
        (Ok(true), Some(result)) => backend.metrics.placements.with_label_values(&[result]).inc(),
        (Ok(_), _) => {}
        (Err(cause), _) => backend.queue_failed(&cause),
    }
}

/// Waiting for a share of the age backs off exponentially, with no count to store.
fn outcome(progress: Result<Progress, Error>, age_ms: u64) -> Outcome {
    match progress {
        Ok(Progress::Fulfilled { session, location, player_sessions }) => {
            Outcome::Placed { session, location, player_sessions }
        }
        Ok(Progress::Failed(failure)) => Outcome::Failed { failure },
        Err(Error::Refused(_)) => Outcome::Failed { failure: Failure::PlacementFailed },
        _ if age_ms >= PLACEMENT_LIMIT_MS => Outcome::Failed { failure: Failure::TimedOut },
        Ok(Progress::Pending) => Outcome::Later { started: true, after_ms: (age_ms / 8).clamp(500, 5000) },
        Err(Error::Unavailable(_)) => {
            Outcome::Later { started: false, after_ms: (age_ms / 2).clamp(1000, 30_000) }
        }
    }
}

pub async fn every_second(backend: Arc<Backend>) {
    loop {
        let settings = backend.settings.load_full();
        let edges = settings.config.locations.iter().flat_map(|location| &location.get_ref().edges);
        let addresses = edges.filter_map(|edge| Some(edge.get_ref().health?.0)).collect();
        backend.metrics.edges_down.set(backend.edges.check(addresses).await as i64);
        backend.limits.sweep(backend.clock.steady());
        sleep(HEALTH_CHECK).await;
    }
}
