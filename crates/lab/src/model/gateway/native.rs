//! relaykit's own gateway, for native tokens. The sessions are the real gateway's, from `relaykit_proto`.

use std::hash::{BuildHasher, RandomState};

use relaykit_proto::server::{Acceptor, Attempt, Limits, Refusal, Session, Transmit};
use relaykit_proto::timers::{NEVER, TICK_US};
use relaykit_proto::wire::{Class, Key, MAX_PAYLOAD, Packet, Up};

use super::{Desk, Gateway, Path};
use crate::model::Destination;
use crate::model::rate_limit::{OWN_LIMIT, RateLimit};

const LIMITS: Limits = Limits::DEFAULT;

#[derive(Default)]
struct Player {
    session: Option<Session<Path>>,
    rate_limit: RateLimit,
}

impl Player {
    fn session(&mut self, now_us: u64) -> Option<&mut Session<Path>> {
        self.session.take_if(|session| session.has_expired(now_us, &LIMITS));
        self.session.as_mut()
    }
}

pub(in crate::model) struct Native {
    acceptor: Acceptor,
    players: Vec<Player>,
    next_tick_us: u64,
}

fn transmit(desk: &mut Desk) -> impl Transmit<Path> {
    |path: &Path, header: &[u8], payload: &[u8]| desk.outbox.push((*path, [header, payload].concat()))
}

impl Native {
    pub fn new(players: usize) -> Self {
        // Not from the seed, or a client could not tell that a lab has restarted. No packet's fate depends on it.
        let secret = u128::from(RandomState::new().hash_one(0)).to_be_bytes();
        let players = (0..players).map(|_| Player::default()).collect();
        Self { acceptor: Acceptor::new(secret), players, next_tick_us: NEVER }
    }

    /// Gives the bytes for the game server, if the packet has any that are new.
    fn receive<'a>(
        &mut self,
        desk: &mut Desk,
        now_us: u64,
        (player, key): (usize, Key),
        path: Path,
        packet: &'a Packet<'a, Up>,
    ) -> Result<Option<&'a [u8]>, Refusal> {
        let seat = &mut self.players[player];
        let session = match seat.session(now_us) {
            Some(session) if session.owns(&packet.header) => session,
            holder => {
                let attempt = Attempt { packet, path, id: &player.to_be_bytes(), holder: holder.as_deref() };
                let opened = self.acceptor.answer(now_us, &LIMITS, attempt, || key, &mut transmit(desk))?;
                let Some(session) = opened else { return Ok(None) };
                seat.session.insert(session)
            }
        };
        let received = session.upstream(now_us, path, packet, &mut transmit(desk));
        self.schedule(now_us, player);
        received
    }

    /// As in the real gateway, what is due waits for the next tick.
    fn schedule(&mut self, now_us: u64, player: usize) {
        let due_us = self.players[player].session.as_ref().map_or(NEVER, Session::due_us);
        let tick_us = due_us.max(now_us + 1).checked_next_multiple_of(TICK_US).unwrap_or(NEVER);
        self.next_tick_us = self.next_tick_us.min(tick_us);
    }
}

impl Gateway for Native {
    fn upstream(
        &mut self,
        desk: &mut Desk,
        now_us: u64,
        path: Path,
        datagram: &mut Vec<u8>,
    ) -> Option<Destination> {
        let issued = desk.take_token(now_us, datagram)?;
        let (player, key) = (issued.player, Key(issued.grant.session_key?));
        let packet = Packet::<Up>::parse(datagram);
        let length =
            match packet.as_ref().map(|packet| self.receive(desk, now_us, (player, key), path, packet)) {
                Some(Ok(Some(payload))) => payload.len(),
                Some(Ok(None) | Err(Refusal::Replayed)) => return Some(Destination::Gateway),
                Some(Err(_)) | None => {
                    desk.stats.refused += 1;
                    return None;
                }
            };
        if !self.players[player].rate_limit.admit(now_us, OWN_LIMIT) {
            desk.stats.throttled += 1;
            return None;
        }
        datagram.drain(..datagram.len() - length);
        Some(desk.pass_up(player, datagram))
    }

    fn downstream(&mut self, desk: &mut Desk, now_us: u64, player: usize, payload: &[u8]) {
        match self.players.get_mut(player).and_then(|player| player.session(now_us)) {
            None => desk.stats.no_path += 1,
            Some(_) if payload.len() > MAX_PAYLOAD => desk.stats.overflow += 1,
            Some(session) => {
                session.downstream(now_us, &LIMITS, (Class::Normal, payload), &mut transmit(desk));
                self.schedule(now_us, player);
            }
        }
    }

    fn next_tick_us(&self) -> Option<u64> {
        (self.next_tick_us != NEVER).then_some(self.next_tick_us)
    }

    fn tick(&mut self, desk: &mut Desk, now_us: u64) {
        self.next_tick_us = NEVER;
        for player in 0..self.players.len() {
            if let Some(session) = self.players[player].session(now_us).filter(|it| it.due_us() <= now_us) {
                session.tick(now_us, usize::MAX, &mut transmit(desk));
            }
            self.schedule(now_us, player);
        }
    }
}
