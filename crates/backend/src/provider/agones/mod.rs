//! A game server from Agones for each match, behind our own gateway.
//!
//! An allocation labels its server with the placement's id, and asks for a server with that label before any other.
//! So a call whose answer was lost can be made again.

mod allocator;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use relaykit_common::clock::Now;
use relaykit_keys::{Keys, Mode, SeatMark};
use serde_json::Value;
use tokio::task::JoinSet;

use super::relays::{GameSession, Relays};
use super::{Capacity, Error, Location, Placement, Player, Progress, Provider};
use crate::config::agones::Config;
use crate::health::Fault;
use crate::queue::Closed;
use allocator::{Allocator, Ask, Failed};

pub struct Agones {
    config: Config,
    relays: Relays,
    allocators: Vec<Arc<Allocator>>,
}

type Answer = Result<Option<SocketAddr>, Failed>;

impl Agones {
    pub fn new(config: Config, relays: Relays) -> anyhow::Result<Self> {
        let allocator = |(name, location): (&String, &crate::config::Location)| {
            let allocator = Allocator::new(name, location.agones.clone()?);
            Some(
                allocator
                    .map(Arc::new)
                    .with_context(|| format!("cannot use `agones` of the location {name}")),
            )
        };
        let allocators = relays.locations.iter().filter_map(allocator).collect::<Result<_, _>>()?;
        Ok(Self { config, relays, allocators })
    }

    /// Those that most of the players have measured come first, and then the nearest.
    fn ranked(&self, players: &[Player]) -> Vec<&Arc<Allocator>> {
        let is_open = |it: &&Arc<Allocator>| self.relays.health.route(&it.location, it.egress()).is_none();
        let mut open = Vec::from_iter(self.allocators.iter().filter(is_open));
        open.sort_by_cached_key(|allocator| {
            let all = players.iter().flat_map(|player| &player.latencies);
            let here = all.filter(|(location, _)| *location == allocator.location);
            (Reverse(here.clone().count()), here.map(|(_, ms)| u64::from(*ms)).sum::<u64>())
        });
        open
    }

    async fn ask_all(&self, id: &str, ask: Ask) -> Vec<(Arc<Allocator>, Answer)> {
        let call = |allocator: &Arc<Allocator>| {
            let (allocator, id) = (Arc::clone(allocator), id.to_owned());
            async move { (Arc::clone(&allocator), allocator.allocate(&id, ask).await) }
        };
        self.allocators.iter().map(call).collect::<JoinSet<_>>().join_all().await
    }
}

fn fulfilled(allocator: &Allocator, server: SocketAddr) -> Progress {
    let location = allocator.location.clone();
    let session = GameSession { location: location.clone(), server, egress: allocator.egress() }.text();
    Progress::Fulfilled { session, location: Some(location), player_sessions: BTreeMap::new() }
}

#[async_trait]
impl Provider for Agones {
    fn capacity(&self) -> Capacity {
        let Config { players_per_match, gather_seconds } = &self.config;
        Capacity::OnDemand { players: players_per_match.0, gather: gather_seconds.seconds() }
    }

    async fn locations(&self) -> Result<Vec<Location>, Error> {
        Ok(self.relays.locations_in_use())
    }

    async fn start(&self, placement: &Placement) -> Result<Progress, Error> {
        let (mut ranked, mut cause) = (self.ranked(&placement.players), None);
        // The lost answer may be another location's than the one that has room now.
        if placement.is_retry && self.allocators.len() > 1 {
            for (allocator, answer) in self.ask_all(&placement.id, Ask::Find).await {
                match answer {
                    Ok(Some(server)) => return Ok(fulfilled(&allocator, server)),
                    Ok(None) => {}
                    Err(failed) => {
                        ranked.retain(|other| !Arc::ptr_eq(other, &allocator));
                        cause = Some(failed.cause);
                    }
                }
            }
        }
        let mut is_full = false;
        for allocator in ranked {
            match allocator.allocate(&placement.id, Ask::Allocate).await {
                Ok(Some(server)) => return Ok(fulfilled(allocator, server)),
                Ok(None) => is_full = true,
                Err(Failed { cause, may_have_allocated: true }) => return Err(Error::Unavailable(cause)),
                Err(failed) => cause = Some(failed.cause),
            }
        }
        cause.filter(|_| !is_full).map_or(Ok(Progress::NoRoom), |cause| Err(Error::Unavailable(cause)))
    }

    async fn poll(&self, _: &str) -> Result<Progress, Error> {
        Err(Error::Refused(anyhow!("the queue holds a placement of another provider")))
    }

    async fn stop(&self, placement_id: &str) -> Result<(), Error> {
        let answers = self.ask_all(placement_id, Ask::Abandon).await;
        let failed = answers.into_iter().find_map(|(_, answer)| answer.err());
        failed.map_or(Ok(()), |failed| Err(Error::Unavailable(failed.cause)))
    }

    fn closed(&self, session: &str) -> Option<Closed> {
        let GameSession { location, server, egress } = GameSession::parse(session).ok()?;
        self.relays.health.left_out().fault(&(location, egress), server).map(Fault::closed)
    }

    async fn details(
        &self,
        now: Now,
        keys: &Keys,
        session: &str,
        player: &str,
        token: (Mode, SeatMark),
    ) -> Result<Value, Error> {
        self.relays.details(now, keys, session, player, token)
    }
}
