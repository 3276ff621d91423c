//! A gateway like GameLift's: who may pass, and which relay carries each reply.

use std::net::SocketAddr;

use super::{Context, Gateway, Path};
use crate::SECOND;
use crate::model::{Destination, RelayId};

const ROTATION_US: u64 = SECOND;
/// AWS's guide asks for a packet in either direction this often.
const PATH_LIFE_US: u64 = 30 * SECOND;
/// AWS's testing tool stops replies after this long without a client packet, whatever the server sends.
pub(in crate::model) const IDLE_US: u64 = 60 * SECOND;
const MAX_DIRECT_CLIENTS: usize = 256;

/// Which relay carries a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyRule {
    /// In turn, each relay that delivered a client packet in the last second; else the last one that did.
    #[default]
    RoundRobin,
    /// The last relay that delivered a client packet.
    Latest,
}

#[derive(Clone, Copy)]
struct UsedPath {
    relay: RelayId,
    /// The first address that this relay saw the player at.
    client: SocketAddr,
    used_us: u64,
}

#[derive(Default)]
struct Player {
    /// Ordered by relay.
    paths: Vec<UsedPath>,
    latest: Option<UsedPath>,
    last_reply: Option<RelayId>,
    /// When a packet last passed, in either direction.
    passed_us: u64,
}

impl Player {
    fn is_idle(&self, now_us: u64) -> bool {
        self.latest.is_none_or(|path| now_us >= path.used_us + IDLE_US)
    }

    fn next_in_rotation(&self, now_us: u64) -> Option<UsedPath> {
        let mut recent = self.paths.iter().filter(|path| now_us < path.used_us + ROTATION_US);
        recent.clone().find(|path| Some(path.relay) > self.last_reply).or_else(|| recent.next()).copied()
    }
}

pub(in crate::model) struct Plain {
    players: Vec<Player>,
    rule: ReplyRule,
}

impl Plain {
    pub fn new(rule: ReplyRule) -> Self {
        Self { players: Vec::new(), rule }
    }

    /// Strips the token, and gives the player if the datagram may pass.
    fn identify(
        &mut self,
        context: &mut Context,
        now_us: u64,
        from: SocketAddr,
        datagram: &mut Vec<u8>,
    ) -> Option<usize> {
        if context.tokens.is_none() {
            let player = self.identify_by_address(now_us, from);
            context.stats.overflow += u64::from(player.is_none());
            return player;
        }
        let issued = context.take_token(now_us, datagram)?;
        let player = issued.rate_limit.admit(now_us).then_some(issued.player);
        context.stats.throttled += u64::from(player.is_none());
        player
    }

    fn identify_by_address(&mut self, now_us: u64, from: SocketAddr) -> Option<usize> {
        let is_sender = |player: &Player| player.latest.is_some_and(|path| path.client == from);
        if let Some(known) = self.players.iter().position(is_sender) {
            return Some(known);
        }
        if self.players.len() < MAX_DIRECT_CLIENTS {
            return Some(self.players.len());
        }
        let idle = self.players.iter().position(|player| player.is_idle(now_us))?;
        self.players[idle] = Player::default();
        Some(idle)
    }
}

impl Gateway for Plain {
    fn upstream(
        &mut self,
        context: &mut Context,
        now_us: u64,
        path: Path,
        datagram: &mut Vec<u8>,
    ) -> Option<Destination> {
        let Path { relay, client: from } = path;
        let number = self.identify(context, now_us, from, datagram)?;
        if self.players.len() <= number {
            self.players.resize_with(number + 1, Player::default);
        }
        let player = &mut self.players[number];
        let place = player.paths.binary_search_by_key(&relay, |path| path.relay).unwrap_or_else(|place| {
            player.paths.insert(place, UsedPath { relay, client: from, used_us: now_us });
            place
        });
        let path = &mut player.paths[place];
        path.used_us = now_us;
        player.latest = Some(*path);
        player.passed_us = now_us;
        context.stats.address_changed += u64::from(path.client != from);
        Some(context.pass_up(number, datagram))
    }

    fn downstream(&mut self, context: &mut Context, now_us: u64, player: usize, payload: &[u8]) {
        let is_direct = context.tokens.is_none();
        let is_open = |player: &&mut Player| {
            !player.is_idle(now_us) && (is_direct || now_us < player.passed_us + PATH_LIFE_US)
        };
        let Some(player) = self.players.get_mut(player).filter(is_open) else {
            context.stats.no_path += 1;
            return;
        };
        let chosen = match self.rule {
            ReplyRule::RoundRobin => player.next_in_rotation(now_us).or(player.latest),
            ReplyRule::Latest => player.latest,
        };
        if let Some(UsedPath { relay, client, .. }) = chosen {
            (player.last_reply, player.passed_us) = (Some(relay), now_us);
            context.outbox.push((Path { relay, client }, payload.to_vec()));
        }
    }

    fn forget(&mut self, relay: RelayId) {
        for player in &mut self.players {
            player.paths.retain(|path| path.relay != relay);
            if player.latest.is_some_and(|path| path.relay == relay) {
                player.latest = player.paths.iter().max_by_key(|path| path.used_us).copied();
            }
        }
    }
}
