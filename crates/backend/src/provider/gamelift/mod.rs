//! Amazon GameLift Servers, through four of its calls. Each placement is a new game session.

mod client;
mod details;
mod placement;
mod roster;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use aws_sdk_gamelift::Client;
use aws_sdk_gamelift::types::{GameSessionPlacement, LocationModel};
use relaykit_common::clock::Now;
use relaykit_keys::Keys;
use tokio::sync::OnceCell;

use super::{Beacon, Capacity, Error, Location, Placement, Progress, Provider};
use crate::config::gamelift::Config;
use client::classify;
use roster::Rosters;

const LOCATIONS_PER_PAGE: i32 = 200;
const MAX_PAGES: usize = 100;

pub struct GameLift {
    config: Config,
    client: OnceCell<Client>,
    rosters: Rosters,
}

impl GameLift {
    /// Credentials come from the SDK's usual sources, at the first call.
    pub fn new(config: Config) -> Self {
        Self { config, client: OnceCell::new(), rosters: Rosters::default() }
    }

    async fn client(&self) -> &Client {
        self.client.get_or_init(|| client::load(&self.config)).await
    }

    fn note(&self, placement: Option<GameSessionPlacement>) -> Result<Progress, Error> {
        let progress = placement::progress(placement, self.config.allow_direct)?;
        if let Progress::Fulfilled { session, player_sessions, .. } = &progress {
            self.rosters.expect(session, player_sessions.keys());
        }
        Ok(progress)
    }

    async fn describe(&self, id: &str) -> Result<Option<GameSessionPlacement>, Error> {
        let answer = self.client().await.describe_game_session_placement().placement_id(id).send().await;
        Ok(answer.map_err(classify("DescribeGameSessionPlacement"))?.game_session_placement)
    }

    async fn all_locations(&self) -> Result<Vec<LocationModel>, Error> {
        let request = self.client().await.list_locations().limit(LOCATIONS_PER_PAGE);
        let mut pages = request.into_paginator().send();
        let mut all = Vec::new();
        for _ in 0..=MAX_PAGES {
            let Some(page) = pages.next().await else { return Ok(all) };
            all.extend(page.map_err(classify("ListLocations"))?.locations.unwrap_or_default());
        }
        Err(Error::Unavailable(anyhow!("ListLocations gave more than {MAX_PAGES} pages")))
    }
}

#[async_trait]
impl Provider for GameLift {
    fn capacity(&self) -> Capacity {
        let gather = Duration::from_secs(self.config.gather_seconds.0.into());
        Capacity::OnDemand { players: self.config.players_per_match.0, gather }
    }

    async fn locations(&self) -> Result<Vec<Location>, Error> {
        let all = self.all_locations().await?;
        let ours = self.config.locations().filter_map(|name| {
            let Some(model) = all.iter().find(|model| model.location_name() == Some(name)) else {
                tracing::warn!(location = name, "GameLift has no such location; correct gamelift.locations");
                return None;
            };
            Some(Location { name: name.to_owned(), beacon: beacon(model) })
        });
        Ok(ours.collect())
    }

    async fn start(&self, wanted: &Placement) -> Result<Progress, Error> {
        let answer = placement::request(self.client().await, &self.config, wanted).send().await;
        let placement = match answer.map_err(classify("StartGameSessionPlacement")) {
            Ok(answer) => answer.game_session_placement,
            // GameLift refuses an id that it has seen, as after an attempt whose answer was lost.
            Err(Error::Refused(cause)) => match self.describe(&wanted.id).await {
                Err(Error::Refused(_)) => return Err(Error::Refused(cause)),
                described => described?,
            },
            Err(error) => return Err(error),
        };
        self.note(placement)
    }

    async fn poll(&self, placement_id: &str) -> Result<Progress, Error> {
        self.note(self.describe(placement_id).await?)
    }

    async fn details(
        &self,
        now: Now,
        _: &Keys,
        session: &str,
        player: &str,
    ) -> Result<serde_json::Value, Error> {
        let roster = self.rosters.get(now.steady, session);
        let detail = details::get(self.client().await, &roster, now.steady, session, player).await?;
        details::for_player(&detail, self.config.allow_direct)
    }
}

/// A custom location has none.
fn beacon(location: &LocationModel) -> Option<Beacon> {
    let udp = location.ping_beacon()?.udp_endpoint()?;
    Some(Beacon { host: udp.domain()?.to_owned(), port: udp.port()?.try_into().ok()? })
}
