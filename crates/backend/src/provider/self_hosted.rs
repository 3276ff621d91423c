//! The game servers of the config, behind our own gateway. The queue picks the server, and this picks the edges.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use relaykit_common::clock::Now;
use relaykit_keys::Keys;
use relaykit_keys::details::Details;
use relaykit_keys::{Claims, EgressId, Mode};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Capacity, EdgeHealth, Error, Location, Placement, Progress, Provider, Server};
use crate::config::{self, Config, Edge, Tokens};

pub struct SelfHosted {
    locations: BTreeMap<String, config::Location>,
    tokens: Tokens,
    health: Arc<EdgeHealth>,
}

/// It is all in the ticket, so a match goes on when its server is taken out of the config.
#[derive(Deserialize, Serialize)]
struct GameSession {
    location: String,
    server: SocketAddr,
    egress: EgressId,
}

impl SelfHosted {
    pub fn new(config: &Config, health: Arc<EdgeHealth>) -> Self {
        let locations =
            config.locations.iter().map(|entry| (entry.get_ref().name.0.clone(), entry.get_ref().clone()));
        Self { locations: locations.collect(), tokens: config.tokens.clone(), health }
    }

    /// Each player ranks the edges by a hash, so all backends agree, and an edge's death changes only its own place
    /// in a player's list.
    fn endpoints(&self, location: &config::Location, player: &str) -> Vec<SocketAddr> {
        let is_up = |edge: &Edge| !edge.health.is_some_and(|health| self.health.is_down(health.0));
        let all = location.edges.iter().map(|edge| edge.get_ref());
        let mut edges: Vec<_> = all.clone().filter(|edge| is_up(edge)).map(|edge| edge.address.0).collect();
        if edges.is_empty() {
            // It may be the checks that are broken.
            edges.extend(all.map(|edge| edge.address.0));
        }
        edges.sort_by_cached_key(|edge| {
            digest(&SHA256, format!("{edge} {player}").as_bytes()).as_ref().to_vec()
        });
        edges.truncate(self.tokens.endpoints.count());
        edges
    }
}

#[async_trait]
impl Provider for SelfHosted {
    fn capacity(&self) -> Capacity {
        let mut servers = Vec::new();
        for (name, location) in &self.locations {
            for server in location.servers.iter().map(|server| server.get_ref()) {
                let session =
                    GameSession { location: name.clone(), server: server.address.0, egress: server.egress };
                let (location, session) = (name.clone(), json!(session).to_string());
                servers.push(Server { name: server.name(), location, seats: server.seats.0, session });
            }
        }
        Capacity::Servers(servers)
    }

    async fn locations(&self) -> Result<Vec<Location>, Error> {
        let has_seats =
            |location: &&config::Location| location.servers.iter().any(|it| it.get_ref().seats.0 > 0);
        let describe = |location: &config::Location| Location {
            name: location.name.0.clone(),
            beacon: location.beacon.as_ref().map(|beacon| beacon.get_ref().clone()),
        };
        Ok(self.locations.values().filter(has_seats).map(describe).collect())
    }

    async fn start(&self, placement: &Placement) -> Result<Progress, Error> {
        self.poll(&placement.id).await
    }

    async fn poll(&self, _: &str) -> Result<Progress, Error> {
        Err(Error::Refused(anyhow!("the queue holds a placement of another provider")))
    }

    async fn details(&self, now: Now, keys: &Keys, session: &str, player: &str) -> Result<Value, Error> {
        let session: GameSession = serde_json::from_str(session)
            .context("the seat is another provider's")
            .map_err(Error::Refused)?;
        let location = self.locations.get(&session.location).ok_or_else(|| {
            Error::Unavailable(anyhow!("a player is seated in {}, which the config lacks", session.location))
        })?;
        // Rounded up, so that a token lasts no less than was asked.
        let expiry = now.unix.as_secs() + 1 + u64::from(self.tokens.seconds.0);
        let mode = if self.tokens.native { Mode::Native } else { Mode::Plain };
        let claims =
            Claims::new(mode, player, session.server, session.egress, expiry.try_into().unwrap_or(u32::MAX));
        let endpoints = self.endpoints(location, player);
        Ok(json!(Details::issue(keys, player, &claims, &endpoints, self.tokens.packets_per_second.0)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use relaykit_keys::fixtures::addr;

    #[test]
    fn players_get_different_edges_and_a_death_moves_only_its_own() {
        let edges = (1..=6).map(|n| format!("{{ address = '127.0.0.{n}:1', health = '127.0.0.{n}:2' }},"));
        let text = format!(
            "version = 1\n[[locations]]\nname = 'a'\nservers = []\nedges = [{}]",
            String::from_iter(edges)
        );
        let provider = SelfHosted::new(&Config::parse(&text).unwrap(), Arc::default());
        let subsets = || -> Vec<BTreeSet<_>> {
            let of = |player: u32| provider.endpoints(&provider.locations["a"], &player.to_string());
            (0..600).map(|player| of(player).into_iter().collect()).collect()
        };
        let fail = |edges: u8| {
            provider.health.note((1..=edges).map(|n| (addr(&format!("127.0.0.{n}:2")), false)).collect())
        };

        let (before, dead) = (subsets(), addr("127.0.0.1:1"));
        assert_eq!(BTreeSet::from_iter(&before).len(), 20, "every 3 of 6");
        assert!((250..350).contains(&before.iter().filter(|edges| edges.contains(&dead)).count()));
        assert_eq!((fail(1), subsets()), (0, before.clone()));
        assert_eq!(fail(1), 1);
        for (before, after) in before.iter().zip(subsets()) {
            assert!(after.len() == 3 && !after.contains(&dead));
            assert!(before.difference(&after).all(|edge| *edge == dead));
        }
        fail(6);
        assert_eq!((fail(6), subsets()), (6, before));
    }
}
