//! Plain sessions in the table. GameLift's wire has no handshake, so a player has one plain connection to each server.

use std::time::Duration;

use relaykit_proto::wire::ConnectionId;

use super::{Egress, Ending, Outbox, Path, Upstream};
use crate::class::{Direction, classify};
use crate::config::{Config, Player};
use crate::tally::Reason;

/// What the library sends of its own. The game server gets none of them, and a keepalive is sent back.
pub const KEEPALIVE: &[u8] = b"\x0d\0\0\0relaykit";
pub const GOODBYE: &[u8] = b"\x0d\0\0\0relaybye";
/// One more byte follows. It is sent back too, with the limits after it.
pub const QUESTION: &[u8] = b"\x0d\0\0\0relayask";

impl<S> Egress<S> {
    /// Passes a packet with a plain token on to its game server.
    pub fn upstream(
        &self,
        now: Duration,
        config: &Config,
        Upstream { claims, path, payload }: Upstream,
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<(), Reason> {
        if !config.sessions.allow_plain {
            return Err(Reason::TokenPlain);
        }
        let index = self.shard_of(&claims)?;
        let shard = &mut *self.shards[index].lock();
        let slot = match shard.find(&claims, |session| session.connection == ConnectionId::PLAIN) {
            Some(slot) => slot,
            None if payload == GOODBYE => return Ok(()),
            None => self.open(now, config, (index, shard), (&claims, ConnectionId::PLAIN, path), outbox)?,
        };
        let (session, seat) = shard.seated(slot);
        if payload == GOODBYE {
            session.said_goodbye = true;
        } else if payload == KEEPALIVE || is_question(payload) {
            let passes = seat.credit.spend(now, &config.player) || seat.pass(now, &config.player);
            session.noted(if passes { Ok(()) } else { Err(Reason::PlayerRate) })?;
            (session.path, session.heard) = (path, session.heard.max(now));
            match is_question(payload) {
                true => outbox.send_to_player(&path, &answer(payload, &config.player, &path)),
                false => outbox.send_to_player(&path, KEEPALIVE),
            }
        } else {
            let packet = classify(&config.classes, Direction::Upstream, payload);
            session.upstream(now, (seat, &config.player), path, packet, outbox)?;
            session.said_goodbye = false;
        }
        if !session.said_goodbye {
            session.occupy((&self.addresses, seat), &claims, path.client.remote);
        }
        if session.has_backlog() {
            shard.backlogged.insert(slot);
        } else if session.has_left(now) {
            self.end(now, config, (shard, slot), Ending::Goodbye, outbox.tally());
        }
        Ok(())
    }
}

fn is_question(payload: &[u8]) -> bool {
    payload.len() == QUESTION.len() + 1 && payload.starts_with(QUESTION)
}

fn answer(question: &[u8], config: &Player, path: &Path) -> Vec<u8> {
    let packets = config.packets_per_second.map_or(0, |limit| limit.0 as u16);
    // An edge with no limit on bytes still has one on packets.
    let bytes = path.link.map_or(0, |_| match config.upstream_bytes_per_second.0 {
        0 => u32::MAX,
        limit => limit,
    });
    [question, &packets.to_be_bytes(), &bytes.to_be_bytes()].concat()
}
