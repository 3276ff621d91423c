//! What is looked at every second. Each has its own task, so that no slow service delays another.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval};
use tracing::warn;

use crate::Backend;
use crate::egresses::Route;
use crate::health::{DOWN_AFTER, Fault, SILENCE};

/// The log tells of silent egresses once a minute, and not before they have had time to start.
const SILENCE_LOG_ROUNDS: u64 = 60;
const FIRST_SILENCE_LOG: u64 = 10;

pub fn spawn(backend: &Arc<Backend>) {
    backend.metrics.egresses_silent.set(backend.settings.load().config.routes().count() as i64);
    every_second(backend, check_health);
    every_second(backend, |backend, _| async move { backend.queue.follow_master().await });
    every_second(backend, |backend, _| async move {
        backend.limits.sweep(backend.clock.steady());
        backend.settings.load_full().auth.update_keys(backend.clock.steady()).await;
    });
}

fn every_second<F: Future<Output = ()> + Send + 'static>(
    backend: &Arc<Backend>,
    work: fn(Arc<Backend>, u64) -> F,
) {
    let (backend, mut seconds) = (Arc::clone(backend), interval(Duration::from_secs(1)));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    tokio::spawn(async move {
        for round in 1.. {
            seconds.tick().await;
            work(Arc::clone(&backend), round).await;
        }
    });
}

async fn check_health(backend: Arc<Backend>, round: u64) {
    let (settings, health, metrics) = (backend.settings.load_full(), &backend.health, &backend.metrics);
    health.check(&settings.config).await;
    let (now, heard) = (backend.clock.steady(), backend.egresses.lock().heard());
    let left_out = health.survey(now, &settings.config, &heard);
    let (mut closed, mut faults, mut edges_down) = (BTreeMap::new(), Vec::new(), HashSet::new());
    for location in settings.config.locations() {
        for server in location.servers() {
            let fault = left_out.fault(&(location.name.0.clone(), server.egress), server.address.0);
            closed.extend(fault.map(|fault| (server.name(), fault)));
        }
        faults
            .extend(location.agones.as_ref().and_then(|fleet| health.route(&location.name.0, fleet.egress)));
        let down =
            location.edges.iter().map(|edge| edge.get_ref()).filter(|edge| health.edge(edge).is_some());
        edges_down.extend(down.map(|edge| &edge.address));
    }
    faults.extend(closed.values());

    if !settings.servers.is_empty() {
        let closed = closed.iter().map(|(name, fault)| (name.as_str(), fault.closed())).collect();
        // A backend that has just started has not found what is down yet.
        let verdict = (round >= DOWN_AFTER.into() && !left_out.is_blind).then_some(&closed);
        if let Err(cause) = backend.queue.close(backend.now(), &settings.rules, verdict).await {
            backend.queue_failed(&cause);
        }
    }
    for name in Fault::NAMES {
        let count = faults.iter().filter(|fault| fault.name() == name).count();
        metrics.left_out.with_label_values(&[name]).set(count as i64);
    }
    let is_silent = |route: &Route| heard.get(route).is_none_or(|heard| now >= heard.at + SILENCE);
    let silent = Vec::from_iter(settings.config.routes().filter(is_silent));
    metrics.egresses_silent.set(silent.len() as i64);
    if let Some((location, egress)) =
        silent.first().filter(|_| round % SILENCE_LOG_ROUNDS == FIRST_SILENCE_LOG)
    {
        warn!(
            location,
            egress,
            count = silent.len(),
            "an egress does not answer, so bans and ended matches don't reach it; \
             let the backend send UDP to the edges, and compare the keys"
        );
    }
    metrics.edges_down.set(edges_down.len() as i64);
    metrics.all_ruled_out.set(left_out.is_blind.into());
}
