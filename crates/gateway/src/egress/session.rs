//! One player's session: its socket, and the limits that plain and native ones share.

use std::net::SocketAddr;
use std::time::Duration;

use relaykit_keys::{Claims, SessionId};

use super::backlog::Backlog;
use super::outbox::{Outbox, Path};
use super::shedding::{Shares, Thinner};
use crate::class::Class;
use crate::config::Player;
use crate::limits::{ByteBudget, Credit, PacketLimit};
use crate::tally::Reason;

pub type NativeSession = relaykit_proto::server::Session<Path>;

pub struct PlayerSession<S> {
    pub id: SessionId,
    pub server: SocketAddr,
    pub socket: S,
    pub port: u16,
    /// That of the latest accepted packet.
    pub path: Path,
    /// Only the player's packets count, or a server could keep sending to someone who has left.
    pub heard: Duration,
    /// If it is native, this takes the place of `path` and `heard`.
    pub native: Option<Box<NativeSession>>,
    pub credit: Credit,
    limit: PacketLimit,
    backlog: Backlog,
    budget: ByteBudget,
    thinner: Thinner,
}

impl<S> PlayerSession<S> {
    pub fn new(now: Duration, claims: &Claims, path: Path, socket: S, port: u16) -> Self {
        let [.., high, low] = claims.session.rest;
        Self {
            id: claims.session,
            server: claims.server,
            socket,
            port,
            path,
            heard: now,
            native: None,
            credit: Credit::new(now),
            limit: PacketLimit::default(),
            backlog: Backlog::default(),
            budget: ByteBudget::default(),
            thinner: Thinner::new(u16::from_be_bytes([high, low])),
        }
    }

    pub fn upstream(
        &mut self,
        now: Duration,
        config: &Player,
        path: Path,
        (class, payload): (Class, &[u8]),
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<(), Reason> {
        self.release(now, config, outbox);
        let limit = config.steady_rate() as usize;
        // No longer than the limit, so that nothing waits for more than a second.
        let queue = config.smoothing_packets.count().min(limit);
        let is_paid = !self.has_backlog() && self.credit.spend(now);
        // With a queue, a normal packet can wait its turn, and make way for a critical one there.
        if !is_paid && self.limit.gives_way(now, limit, class) && (queue == 0 || class == Class::Droppable) {
            return Err(Reason::PlayerRate);
        }
        if is_paid || (!self.has_backlog() && self.limit.pass(now, limit)) {
            outbox.send_to_server(&self.socket, payload);
        } else {
            self.limit.note_excess(now, limit);
            if self.backlog.len() >= queue {
                if !self.backlog.evict_below(class) {
                    return Err(Reason::PlayerRate);
                }
                outbox.tally().dropped(Reason::PlayerRate);
            }
            self.backlog.push(class, payload);
        }
        self.credit.passed(now, config);
        (self.path, self.heard) = (path, self.heard.max(now));
        Ok(())
    }

    /// Sends what has waited, as far as the limit allows.
    pub fn release(&mut self, now: Duration, config: &Player, outbox: &mut impl Outbox<Socket = S>) {
        while let Some(payload) = self.backlog.front()
            && (self.credit.spend(now) || self.limit.pass(now, config.steady_rate() as usize))
        {
            outbox.send_to_server(&self.socket, payload);
            self.backlog.remove(0);
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.len() > 0
    }

    pub fn within_budget(&mut self, now: Duration, config: &Player, class: Class, bytes: usize) -> bool {
        let budget = config.downstream_bytes_per_second.0;
        budget == 0 || self.budget.spend(now, budget, class, bytes)
    }

    pub fn survives_shedding(&mut self, shares: &Shares, class: Class) -> bool {
        self.thinner.keeps(shares, class)
    }
}
