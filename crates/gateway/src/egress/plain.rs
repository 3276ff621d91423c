//! Plain sessions in the table. GameLift's wire has no handshake, so a player has one plain connection to each server.

use std::time::Duration;

use relaykit_proto::wire::ConnectionId;

use super::{Egress, Ending, Outbox, Upstream};
use crate::class::{Direction, classify};
use crate::config::Config;
use crate::tally::Reason;

/// What the library sends of its own. The game server gets neither, and a keepalive is sent back.
pub const KEEPALIVE: &[u8] = b"\x0d\0\0\0relaykit";
pub const GOODBYE: &[u8] = b"\x0d\0\0\0relaybye";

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
        } else if payload == KEEPALIVE {
            let passes = seat.credit.spend(now, &config.player) || seat.pass(now, &config.player);
            session.noted(if passes { Ok(()) } else { Err(Reason::PlayerRate) })?;
            (session.path, session.heard) = (path, session.heard.max(now));
            outbox.send_to_player(&path, KEEPALIVE);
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
