//! The game servers of the config. The queue picks among them.

use anyhow::anyhow;
use async_trait::async_trait;
use relaykit_common::clock::Now;
use relaykit_keys::{Keys, Mode, SeatMark};
use serde_json::Value;

use super::relays::{GameSession, Relays};
use super::{Capacity, Error, Location, Placement, Progress, Provider, Server};

pub struct SelfHosted(pub Relays);

#[async_trait]
impl Provider for SelfHosted {
    fn capacity(&self) -> Capacity {
        let mut servers = Vec::new();
        for (name, location) in &self.0.locations {
            for server in location.servers() {
                let session =
                    GameSession { location: name.clone(), server: server.address.0, egress: server.egress };
                let (location, session) = (name.clone(), session.text());
                servers.push(Server {
                    name: server.name(),
                    location,
                    seats: server.seats.0,
                    reserved: server.reserved,
                    session,
                });
            }
        }
        Capacity::Servers(servers)
    }

    async fn locations(&self) -> Result<Vec<Location>, Error> {
        Ok(self.0.locations_in_use())
    }

    async fn start(&self, placement: &Placement) -> Result<Progress, Error> {
        self.poll(&placement.id).await
    }

    async fn poll(&self, _: &str) -> Result<Progress, Error> {
        Err(Error::Refused(anyhow!("the queue holds a placement of another provider")))
    }

    async fn details(
        &self,
        now: Now,
        keys: &Keys,
        session: &str,
        player: &str,
        token: (Mode, SeatMark),
    ) -> Result<Value, Error> {
        self.0.details(now, keys, session, player, token)
    }
}
