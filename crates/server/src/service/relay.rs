//! An edge, an egress, a gateway or a beacon as a service. Drops are logged as a summary, so no flood can fill the log.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use relaykit_common::ops::{Reloaded, keep};
use relaykit_gateway::config::Runtime;
use relaykit_gateway::net::{self, Job, Node, Settings, Started};
use relaykit_gateway::tally::{Drops, Reason};
use relaykit_keys::{EgressId, Keys};
use tracing::{info, warn};

use super::log;
use super::pages::Pages;
use super::relay_settings::Options;
use super::run::{self, Ready, Service};

const SUMMARY_PERIOD: Duration = Duration::from_secs(10);
/// A process without sessions has drained when it has passed nothing on for this long.
const QUIET: Duration = Duration::from_secs(1);

struct Relay {
    node: Arc<Node>,
    options: Options,
    summary: Summary,
    drain: Option<Drain>,
}

pub fn check(options: &Options) -> Result<()> {
    run::check(|| options.load().map(drop))
}

pub fn serve(options: Options) -> Result<()> {
    run::serve(|descriptors| {
        let settings = options.load()?;
        let (version, keys) = (env!("CARGO_PKG_VERSION"), log::list(&key_ids(&settings)));
        let Started { node, listen, workers, io_uring } =
            net::start(options.job, &options.listen, settings, descriptors)?;
        let role = match options.job {
            Job::Gateway => "gateway",
            Job::Edge => "edge",
            Job::Egress(_) => "egress",
            Job::Beacon => "beacon",
        };
        info!(role, version, listen = log::list(&listen), workers, io_uring, keys, "started");
        let ready = Ready { role, listen, metrics: options.metrics };
        Ok((Relay { node, options, summary: Summary::default(), drain: None }, ready))
    })
}

fn key_ids(settings: &Settings) -> Vec<String> {
    settings.keys.as_ref().map(Keys::ids).unwrap_or_default()
}

impl Service for Relay {
    fn pages(&self) -> Pages {
        let (node, also) = (Arc::clone(&self.node), Arc::clone(&self.node));
        Pages::new(
            move || node.metrics.text(node.sessions().unwrap_or(0)),
            move || also.is_cut_off().then_some("no egress answers"),
        )
    }

    fn reload(&self) -> Result<Reloaded> {
        let (mut settings, before) = (self.options.load()?, self.node.settings.load_full());
        let (new, running) = (&mut settings.config.runtime, &before.config.runtime);
        let differed = [
            keep(&mut new.workers, &running.workers, "runtime.workers"),
            keep(&mut new.socket_buffer_bytes, &running.socket_buffer_bytes, "runtime.socket_buffer_bytes"),
            keep(&mut new.io_uring, &running.io_uring, "runtime.io_uring"),
        ];
        let key_ids = key_ids(&settings);
        self.node.settings.store(Arc::new(settings));
        Ok(Reloaded { key_ids, needs_restart: differed.into_iter().flatten().collect() })
    }

    fn count_reload(&self, result: &str) {
        self.node.metrics.count_reload(result);
    }

    fn start_draining(&mut self) {
        self.drain = Some(Drain::start(&self.node, self.node.clock.steady()));
    }

    fn tick(&mut self) -> bool {
        let Self { node, summary, drain, .. } = self;
        let now = node.clock.steady();
        if now >= summary.logged_at + SUMMARY_PERIOD {
            summary.log(node, now);
            summary.log_egresses(node);
            if drain.is_some() {
                info!(sessions = node.sessions(), "still draining");
            }
        }
        drain.as_mut().is_some_and(|drain| drain.is_over(node, now))
    }

    fn stop(mut self) {
        self.summary.log(&self.node, self.node.clock.steady());
        info!(sessions = self.node.sessions(), "stopped");
    }
}

struct Drain {
    deadline: Duration,
    packets: u64,
    last_packet: Duration,
}

impl Drain {
    fn start(node: &Node, now: Duration) -> Self {
        node.refuse_newcomers();
        let Runtime { drain_seconds, edge_drain_seconds, .. } = node.settings.load().config.runtime;
        let sessions = node.sessions();
        let seconds = if sessions.is_some() { drain_seconds } else { edge_drain_seconds };
        info!(sessions, at_most_seconds = seconds.0, "draining; signal again to stop at once");
        Self { deadline: now + seconds.seconds(), packets: 0, last_packet: now }
    }

    fn is_over(&mut self, node: &Node, now: Duration) -> bool {
        let packets = node.metrics.packets.iter().map(|counter| counter.get()).sum();
        if packets != self.packets {
            (self.packets, self.last_packet) = (packets, now);
        }
        let idle = match node.sessions() {
            Some(sessions) => sessions == 0,
            None => now >= self.last_packet + QUIET,
        };
        let cut_short = !idle && now >= self.deadline;
        if cut_short {
            warn!(sessions = node.sessions(), "the drain's time is up, with players still here");
        }
        idle || cut_short
    }
}

#[derive(Default)]
struct Summary {
    logged_at: Duration,
    drops: Drops,
    shedding_level: i64,
    silent_egresses: BTreeSet<EgressId>,
}

impl Summary {
    fn log_egresses(&mut self, node: &Node) {
        for (&egress, &up) in node.egresses_up.load_full().iter() {
            if up && self.silent_egresses.remove(&egress) {
                info!(egress, "the egress answers again");
            } else if !up && self.silent_egresses.insert(egress) {
                warn!(egress, "the egress does not answer; check its address, id, keys, clock and firewall");
            }
        }
    }

    fn log(&mut self, node: &Node, now: Duration) {
        let seconds = (now - self.logged_at).as_secs();
        for ((reason, counter), logged) in
            Reason::LABELS.iter().zip(&node.metrics.drops).zip(&mut self.drops.0)
        {
            let packets = counter.get() - *logged;
            if packets > 0 {
                info!(reason, packets, seconds, "dropped");
                *logged += packets;
            }
        }
        let shedding_level = node.metrics.shedding_level.get();
        if shedding_level != self.shedding_level {
            warn!(shedding_level, "the shedding level has changed");
        }
        // Taken first: a slow log must not hold a lock that workers need.
        let socket_error = node.socket_error.lock().take();
        if let Some(cause) = socket_error {
            warn!(%cause, "a new session got no socket; check the routes, free ports and descriptor limit");
        }
        (self.logged_at, self.shedding_level) = (now, shedding_level);
    }
}
