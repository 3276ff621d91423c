//! The Prometheus metrics. No label depends on who asks.

use std::time::Duration;

use prometheus::{
    Gauge, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};
use relaykit_common::ops::{RELOAD_RESULTS, register};

use super::queue::Tick;

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    durations: HistogramVec,
    connections: IntGauge,
    pub refused_connections: IntCounter,
    pub queue_up: IntGauge,
    waiting: IntGauge,
    seated: IntGauge,
    seats: IntGauge,
    rate: Gauge,
    pub edges_down: IntGauge,
    pub placements: IntCounterVec,
    pub provider_errors: IntCounterVec,
    pub reloads: IntCounterVec,
}

pub fn route(method: &str, path: &str) -> &'static str {
    match (method, path) {
        ("DELETE", "/v1/play") => "leave",
        (_, "/v1/play") => "play",
        (_, "/v1/locations") => "locations",
        (_, "/v1/connection") => "connection",
        (_, "/v1/report") => "report",
        _ => "other",
    }
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new();
        let opts = |name, help| Opts::new(name, help).namespace("relaykit").subsystem("backend");
        let gauge = |name, help| register(&registry, IntGauge::with_opts(opts(name, help)));
        let counters = |opts, label, values: &[&str]| {
            let family = register(&registry, IntCounterVec::new(opts, &[label]));
            values.iter().for_each(|value| drop(family.with_label_values(&[value])));
            family
        };
        let requests = IntCounterVec::new(opts("requests_total", "Requests answered."), &["route", "status"]);
        let durations = HistogramOpts::from(opts("request_duration_seconds", "Time to answer."))
            .buckets(vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0]);
        let refused = opts("refused_connections_total", "Connections closed at a limit.");
        let rate = opts("admission_rate", "Admissions a second that the game servers' load allows.");
        Self {
            requests: register(&registry, requests),
            durations: register(&registry, HistogramVec::new(durations, &["route"])),
            connections: gauge("connections", "Open connections."),
            refused_connections: register(&registry, IntCounter::with_opts(refused)),
            queue_up: gauge("queue_up", "1 while the queue can be reached."),
            waiting: gauge("waiting_players", "Players in the queue."),
            seated: gauge("seated_players", "Players who have been admitted and hold a seat."),
            seats: gauge("seats", "Seats on the listed servers."),
            rate: register(&registry, Gauge::with_opts(rate)),
            edges_down: gauge("edges_down", "Edges that fail their health check."),
            placements: counters(opts("placements_total", "Placements ended."), "result", &["ok", "failed"]),
            provider_errors: counters(
                opts("provider_errors_total", "Failed calls to the provider."),
                "call",
                &["locations", "placement", "details"],
            ),
            reloads: counters(
                opts("reloads_total", "Reloads of the keys and config."),
                "result",
                &RELOAD_RESULTS,
            ),
            registry,
        }
    }

    pub fn answered(&self, route: &str, status: &str, duration: Duration) {
        self.requests.with_label_values(&[route, status]).inc();
        self.durations.with_label_values(&[route]).observe(duration.as_secs_f64());
    }

    pub fn ticked(&self, tick: &Tick) {
        self.queue_up.set(1);
        self.waiting.set(tick.waiting as i64);
        self.seated.set(tick.seated as i64);
        self.seats.set(tick.seats as i64);
        self.rate.set(tick.rate as f64 / 1000.0);
    }

    pub fn text(&self, connections: usize) -> String {
        self.connections.set(connections as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("empty families are left out")
    }
}
