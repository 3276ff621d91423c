//! Which edges and egresses are up, by their /readyz and by the egresses' answers, and so which servers get no newcomers.
//! Each backend checks for itself, and what it has found outlives reloads.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use relaykit_common::config::Host;
use relaykit_common::names::Names;
use relaykit_keys::EgressId;
use reqwest::{Client, StatusCode};
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::config::{Config, Edge, Location, Server};
use crate::egresses::{Heard, Outage, Route};
use crate::queue::Closed;
use crate::web;

const TIMEOUT: Duration = Duration::from_secs(1);
const MAX_BODY: usize = 4096;
/// One lost check moves nobody.
pub const DOWN_AFTER: u8 = 2;
/// An egress with no check is down after this long a silence, and so is a server that refuses packets for this long.
pub const SILENCE: Duration = Duration::from_secs(3);
/// The longest from a death until a survey has seen it.
const DETECTION: Duration = Duration::from_secs(5);
/// Longer than an egress lists a server after its last refusal.
const REPORT_MEMORY: Duration = Duration::from_secs(70);
/// How long a session outlasts a silence, until an egress has said.
const DEFAULT_RESUME: Duration = Duration::from_secs(40);

pub struct Health {
    pub names: Arc<Names>,
    client: Client,
    checks: RwLock<HashMap<Host, Check>>,
    left_out: RwLock<Arc<LeftOut>>,
    /// When each listed server last reported to this backend.
    reports: RwLock<HashMap<String, Duration>>,
}

#[derive(Clone, Copy, Default)]
struct Check {
    failures: u8,
    verdict: Option<Closed>,
}

#[derive(Default)]
pub struct LeftOut {
    pub routes: BTreeMap<Route, Fault>,
    /// Those that their egress can't reach.
    servers: BTreeMap<(Route, SocketAddr), Closed>,
    /// Every route failed its checks. It may be the checks that are broken, so none is left out.
    pub is_blind: bool,
    /// Since when each route has been down.
    down_since: BTreeMap<Route, Duration>,
}

impl LeftOut {
    pub fn fault(&self, route: &Route, server: SocketAddr) -> Option<Fault> {
        let own = self.servers.get(&(route.clone(), server)).copied().map(Fault::Server);
        own.into_iter().chain(self.routes.get(route).copied()).max_by_key(|fault| fault.closed())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Egress(Closed),
    Edges(Closed),
    Server(Closed),
}

impl Fault {
    pub const NAMES: [&str; 5] =
        ["egress_draining", "egress_down", "edges_draining", "edges_down", "server_unreachable"];

    pub fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::Egress(closed) => usize::from(closed > Closed::Draining),
            Self::Edges(closed) => 2 + usize::from(closed > Closed::Draining),
            Self::Server(_) => 4,
        }]
    }

    pub fn closed(self) -> Closed {
        let (Self::Egress(closed) | Self::Edges(closed) | Self::Server(closed)) = self;
        closed
    }
}

impl Health {
    pub fn new(names: Arc<Names>) -> Result<Self> {
        // An idle connection would hold one of the few that a relay's metrics port takes.
        let client = web::client(TIMEOUT).tls_certs_only([]).pool_max_idle_per_host(0).build()?;
        Ok(Self {
            names,
            client,
            checks: RwLock::default(),
            left_out: RwLock::default(),
            reports: RwLock::default(),
        })
    }

    /// None while it is up.
    pub fn edge(&self, edge: &Edge) -> Option<Closed> {
        match self.names.get(&edge.address) {
            Some(_) => self.verdict(edge.health.as_ref()?),
            None => Some(Closed::Down),
        }
    }

    /// The location's edges that are up, but for one at this address. If none is, it may be the checks that are broken.
    pub fn best_edges(&self, location: &Location, but: Option<SocketAddr>) -> Vec<SocketAddr> {
        let all = location.edges.iter().map(|edge| edge.get_ref());
        let all = all.filter_map(|edge| Some((self.names.get(&edge.address)?, self.edge(edge).is_none())));
        let all = Vec::from_iter(all.filter(|&(address, _)| Some(address) != but));
        let has_one_up = all.iter().any(|&(_, is_up)| is_up);
        all.into_iter().filter(|&(_, is_up)| is_up || !has_one_up).map(|(address, _)| address).collect()
    }

    /// A server that reports is running, whatever it has refused before.
    pub fn reported(&self, now: Duration, server: &str) {
        self.reports.write().insert(server.to_owned(), now);
    }

    pub fn left_out(&self) -> Arc<LeftOut> {
        Arc::clone(&self.left_out.read())
    }

    pub fn route(&self, location: &str, egress: EgressId) -> Option<Fault> {
        self.left_out.read().routes.get(&(location.to_owned(), egress)).copied()
    }

    /// Checks them all at once.
    pub async fn check(&self, config: &Config) {
        let hosts: HashSet<_> = config.locations().flat_map(Location::health_checks).collect();
        let check = |host: &Host| {
            let (host, answer) = (host.clone(), ask(self.client.clone(), self.names.get(host)));
            async move { (host, answer.await) }
        };
        self.note(hosts.into_iter().map(check).collect::<JoinSet<_>>().join_all().await);
    }

    pub fn note(&self, answers: Vec<(Host, Result<Option<Closed>>)>) {
        let mut checks = HashMap::new();
        for (health, answer) in answers {
            let before = self.checks.read().get(&health).copied().unwrap_or_default();
            let failures = if answer.is_ok() { 0 } else { (before.failures + 1).min(DOWN_AFTER) };
            let failed = if failures == DOWN_AFTER { Some(Closed::Down) } else { before.verdict };
            let verdict = *answer.as_ref().unwrap_or(&failed);
            match answer {
                _ if verdict == before.verdict => {}
                Err(cause) => warn!(%health, cause = format!("{cause:#}"), "a relay is down"),
                Ok(Some(_)) => info!(%health, "a relay is draining"),
                Ok(None) => info!(%health, "a relay is back"),
            }
            checks.insert(health, Check { failures, verdict });
        }
        *self.checks.write() = checks;
    }

    fn verdict(&self, health: &Host) -> Option<Closed> {
        self.checks.read().get(health)?.verdict
    }

    /// Judges every route and server anew, by the checks and by what the egresses have said. `silences` are the queue's.
    pub fn survey(
        &self,
        now: Duration,
        config: &Config,
        heard: &BTreeMap<Route, Heard>,
        silences: &BTreeMap<Route, Duration>,
    ) -> Arc<LeftOut> {
        // For one that has been dead since before this backend started.
        let usual_resume = heard.values().map(|heard| heard.resume).max().unwrap_or(DEFAULT_RESUME);
        let (before, mut after, mut count) = (self.left_out(), LeftOut::default(), 0);
        for location in config.locations() {
            for id in location.egresses_in_use() {
                let route = (location.name.0.clone(), id);
                let heard = heard.get(&route);
                let silence =
                    heard.map(|heard| now.saturating_sub(heard.at)).or(silences.get(&route).copied());
                let resume = heard.map_or(usual_resume, |heard| heard.resume);
                let outages = heard.filter(|heard| now < heard.at + SILENCE).map(|heard| &heard.outages);
                for (&server, &Outage { length, refused }) in outages.into_iter().flatten() {
                    let closed = if length >= SILENCE { down_for(length, resume) } else { Closed::Draining };
                    let listed = location.servers().find(|it| (it.egress, it.address.0) == (id, server));
                    if listed.and_then(|it| self.reports.read().get(&it.name()).copied()) <= Some(refused) {
                        after.servers.insert((route.clone(), server), closed);
                    }
                }
                if let Some(mut fault) =
                    self.route_fault(location, id, silence, heard.is_some_and(|it| it.is_draining))
                {
                    let (Fault::Egress(closed) | Fault::Edges(closed) | Fault::Server(closed)) = &mut fault;
                    if *closed == Closed::Down {
                        let since = before.down_since.get(&route).copied().unwrap_or(now);
                        after.down_since.insert(route.clone(), since);
                        let by_silence = silences.get(&route).map(|silence| silence.saturating_sub(SILENCE));
                        *closed = down_for((now - since).max(by_silence.unwrap_or_default()), resume);
                    }
                    after.routes.insert(route, fault);
                }
                count += 1;
            }
        }
        after.is_blind = count > 0 && after.routes.len() == count;
        if after.is_blind {
            after.routes.clear();
        }
        // With no other server to go to, a player is better off trying.
        let has_open_server = |location: &Location| {
            let fault = |it: &Server| after.fault(&(location.name.0.clone(), it.egress), it.address.0);
            location.agones.is_some() || location.servers().any(|it| it.seats.0 > 0 && fault(it).is_none())
        };
        if !config.locations().any(has_open_server) {
            after.servers.clear();
        }
        self.reports.write().retain(|_, at| now < *at + REPORT_MEMORY);
        log_changes(&before, &after);
        *self.left_out.write() = Arc::new(after);
        self.left_out()
    }

    fn route_fault(
        &self,
        location: &Location,
        id: EgressId,
        silence: Option<Duration>,
        is_draining: bool,
    ) -> Option<Fault> {
        let edges = location.edges.iter().map(|edge| self.edge(edge.get_ref())).min().flatten();
        let egress = match location.egresses.iter().find(|egress| egress.get_ref().id == id) {
            Some(egress) => self.verdict(&egress.get_ref().health),
            None if edges == Some(Closed::Down) => None,
            // One that has never answered may only be out of the backend's reach.
            None if silence >= Some(SILENCE) => Some(Closed::Down),
            None => is_draining.then_some(Closed::Draining),
        };
        // Edges fail their own check when their egress is down, so that comes first.
        if egress >= edges { egress.map(Fault::Egress) } else { edges.map(Fault::Edges) }
    }
}

fn down_for(length: Duration, resume: Duration) -> Closed {
    if length + DETECTION >= resume { Closed::Lost } else { Closed::Down }
}

fn log_changes(before: &LeftOut, after: &LeftOut) {
    if after.is_blind && !before.is_blind {
        return warn!("health checks rule out every server, so all are used; mend the relays or the checks");
    }
    for (route @ (location, egress), fault) in &after.routes {
        if before.routes.get(route).map(|fault| fault.name()) != Some(fault.name()) {
            warn!(location, egress, reason = fault.name(), "these servers get no newcomers");
        }
    }
    for (location, egress) in before.routes.keys().filter(|route| !after.routes.contains_key(route)) {
        info!(location, egress, "these servers get newcomers again");
    }
    for ((location, _), server) in after.servers.keys().filter(|it| !before.servers.contains_key(it)) {
        warn!(location, %server, "its egress can't reach this server, so it gets no newcomers for a while");
    }
}

async fn ask(client: Client, address: Option<SocketAddr>) -> Result<Option<Closed>> {
    let address = address.context("its name has no address")?;
    let response = client.get(format!("http://{address}/readyz")).send().await?;
    let status = response.status();
    if status == StatusCode::OK {
        return Ok(None);
    }
    match String::from_utf8_lossy(&web::body(response, MAX_BODY).await?).trim() {
        "draining" => Ok(Some(Closed::Draining)),
        text => anyhow::bail!("/readyz answers {status}: {text:.80}"),
    }
}
