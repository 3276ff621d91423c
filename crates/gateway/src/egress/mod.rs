//! The sessions, and every limit that needs state.
//!
//! All threads share one table, split into shards that each have a lock. So a session stays one session whichever
//! thread, listener or edge its packets enter by. A shard is locked before `admission` or `resting`, never after.

mod admission;
mod backlog;
mod native;
mod outbox;
mod ports;
mod session;
mod shedding;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use relaykit_keys::{Claims, EgressId, SessionId};
use relaykit_proto::server::Acceptor;
use relaykit_proto::wire::MAX_PAYLOAD;
use slab::Slab;

use crate::class::{Direction, classify, may_be_critical};
use crate::config::Config;
use crate::tally::{Reason, Tally};
use admission::Admission;
pub use outbox::{Handle, Outbox, Path};
use ports::RestingPorts;
use session::PlayerSession;
use shedding::{Offered, Shares, Shedder};

/// How often to ask for a port before giving up, if each one offered is resting.
const PORT_TRIES: usize = 32;

/// A packet from a player, whose token was good.
pub struct Upstream<'a> {
    pub claims: Claims,
    pub path: Path,
    pub payload: &'a [u8],
}

pub struct Egress<S> {
    pub id: EgressId,
    shards: Vec<Mutex<Shard<S>>>,
    admission: Mutex<Admission>,
    resting: Mutex<RestingPorts>,
    shedder: Mutex<Shedder>,
    shares: Shares,
    acceptor: Acceptor,
    native_sessions: AtomicUsize,
    /// A shard, and a slot in it.
    next_to_replay: Mutex<(usize, usize)>,
}

/// Aligned, so that two shards share no cache line.
#[repr(align(64))]
struct Shard<S> {
    sessions: Slab<PlayerSession<S>>,
    slots: HashMap<SessionId, usize>,
    backlogged: HashSet<usize>,
    offered: Offered,
    /// When each slot's native session next has work, packed together so that a tick reads little.
    due_us: Vec<u64>,
    must_flush: bool,
}

impl<S> Egress<S> {
    /// For many threads. `room` caps the sessions whatever the config says.
    #[cfg(feature = "net")]
    pub fn new(id: EgressId, room: usize) -> Self {
        Self::with_shards(id, room, relaykit_keys::random(), 256)
    }

    /// `secret` must be new at each start.
    pub fn with_shards(id: EgressId, room: usize, secret: [u8; 16], shards: usize) -> Self {
        let shard = |_| {
            let (slots, backlogged, offered, due_us, must_flush) = Default::default();
            Mutex::new(Shard { sessions: Slab::new(), slots, backlogged, offered, due_us, must_flush })
        };
        let mut admission = Admission::default();
        admission.room = room;
        Self {
            id,
            shards: (0..shards).map(shard).collect(),
            admission: Mutex::new(admission),
            resting: Mutex::default(),
            shedder: Mutex::default(),
            shares: Shares::default(),
            acceptor: Acceptor::new(id, secret),
            native_sessions: 0.into(),
            next_to_replay: Mutex::default(),
        }
    }

    /// Passes a packet with a plain token on to its game server.
    pub fn upstream(
        &self,
        now: Duration,
        config: &Config,
        Upstream { claims, path, payload }: Upstream,
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<(), Reason> {
        let index = self.shard_of(&claims)?;
        let shard = &mut *self.shards[index].lock();
        let slot = match shard.slots.get(&claims.session) {
            Some(&slot) => slot,
            None => self.open(now, config, (index, shard), (&claims, path), outbox)?,
        };
        let session = &mut shard.sessions[slot];
        let packet = classify(&config.classes, Direction::Upstream, payload);
        session.upstream(now, &config.player, path, packet, outbox)?;
        if session.has_backlog() {
            shard.backlogged.insert(slot);
        }
        Ok(())
    }

    fn shard_of(&self, claims: &Claims) -> Result<usize, Reason> {
        if claims.egress == self.id {
            Ok(usize::from(claims.session.rest[0]) % self.shards.len())
        } else {
            Err(Reason::WrongEgress)
        }
    }

    /// Admits a new session, and returns its slot.
    fn open(
        &self,
        now: Duration,
        config: &Config,
        (index, shard): (usize, &mut Shard<S>),
        (claims, path): (&Claims, Path),
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<usize, Reason> {
        self.admission.lock().admit(now, config, claims, path.client.remote.ip())?;
        let handle = Handle(shard.sessions.vacant_key() * self.shards.len() + index);
        let Some((socket, port)) = (0..PORT_TRIES)
            .map_while(|_| outbox.connect(claims.server, handle))
            .find(|&(_, port)| !self.resting.lock().contains((claims.server, port)))
        else {
            self.admission.lock().live -= 1;
            return Err(Reason::NoSocket);
        };
        let slot = shard.sessions.insert(PlayerSession::new(now, claims, path, socket, port));
        shard.slots.insert(claims.session, slot);
        outbox.tally().opened += 1;
        Ok(slot)
    }

    /// Locks a session, to handle what its server has sent.
    pub fn replies(&self, handle: Handle) -> Option<Replies<'_, S>> {
        let (shard, slot) = (self.shards[handle.0 % self.shards.len()].lock(), handle.0 / self.shards.len());
        shard.sessions.contains(slot).then_some(Replies { shard, slot, shares: &self.shares })
    }

    /// Sends the smoothed packets whose turn has come.
    pub fn release(&self, now: Duration, config: &Config, outbox: &mut impl Outbox<Socket = S>) {
        for shard in &self.shards {
            let Shard { sessions, backlogged, .. } = &mut *shard.lock();
            if backlogged.is_empty() {
                continue;
            }
            backlogged.retain(|&slot| {
                sessions.get_mut(slot).is_some_and(|session| {
                    session.release(now, &config.player, outbox);
                    session.has_backlog()
                })
            });
            // Before the lock is released, or a worker could send a later packet first.
            outbox.flush();
        }
    }

    /// Ends the sessions that are idle, or whose server is no longer allowed. Returns how many are disconnected.
    pub fn sweep(&self, now: Duration, config: &Config, tally: &mut Tally) -> usize {
        let (config, limits, now_us) = (&config.sessions, config.native.limits(), now.as_micros() as u64);
        let mut disconnected = 0;
        for shard in &self.shards {
            let Shard { sessions, slots, due_us, .. } = &mut *shard.lock();
            sessions.retain(|_, session| {
                let lives = config.allows(session.server)
                    && match &session.native {
                        Some(native) => !native.has_expired(now_us, &limits),
                        None => now < session.heard + config.idle_seconds.seconds(),
                    };
                if lives {
                    disconnected +=
                        usize::from(session.native.as_ref().is_some_and(|it| it.is_disconnected(now_us)));
                } else {
                    if let Some(native) = &session.native {
                        self.acceptor.forget(native);
                        self.native_sessions.fetch_sub(1, Relaxed);
                    }
                    slots.remove(&session.id);
                    self.resting.lock().add(now, (session.server, session.port));
                    self.admission.lock().live -= 1;
                    tally.closed += 1;
                }
                lives
            });
            if sessions.is_empty() {
                sessions.shrink_to_fit();
                slots.shrink_to_fit();
                *due_us = Vec::new();
            }
        }
        self.resting.lock().sweep(now, config.port_rest_seconds.seconds());
        self.admission.lock().sweep(now);
        disconnected
    }

    /// Adjusts shedding to the load, and returns its level. Call it ten times a second.
    pub fn measure_load(&self, now: Duration, config: &Config, saturated: bool) -> usize {
        let mut offered = Offered::default();
        for shard in &self.shards {
            offered.iter_mut().zip(shard.lock().offered).for_each(|(sum, part)| *sum += part);
        }
        let capacity = config.shedding.capacity_packets_per_second.0;
        self.shedder.lock().measure(now, offered, capacity, saturated, &self.shares)
    }

    pub fn sessions(&self) -> usize {
        self.admission.lock().live
    }

    /// A rough measure of the memory in use, in which a session weighs as much as sixteen resting ports.
    pub fn weight(&self) -> usize {
        let sessions = self.sessions();
        16 * sessions + self.resting.lock().len() + self.stored_bytes() / 100
    }

    pub fn refuse_newcomers(&self) {
        self.admission.lock().draining = true;
    }
}

pub struct Replies<'a, S> {
    shard: MutexGuard<'a, Shard<S>>,
    slot: usize,
    shares: &'a Shares,
}

impl<S> Replies<'_, S> {
    pub fn socket(&self) -> &S {
        &self.shard.sessions[self.slot].socket
    }

    fn path(&self) -> Path {
        self.shard.sessions[self.slot].path
    }

    /// Passes a datagram from the server on to the player.
    pub fn pass(
        &mut self,
        now: Duration,
        config: &Config,
        datagram: &[u8],
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<(), Reason> {
        if self.shard.sessions[self.slot].native.is_some() {
            return self.pass_native(now, config, datagram, outbox);
        }
        let payload = self.admit(now, config, datagram, outbox.tally())?;
        outbox.send_to_player(&self.path(), payload);
        Ok(())
    }

    /// Counts datagrams from the server that the session's socket had no room for. Any of them may have been critical.
    pub fn note_overflow(&mut self, config: &Config, datagrams: u64, tally: &mut Tally) {
        tally.drops.0[Reason::SessionBuffer as usize] += datagrams;
        if datagrams > 0
            && may_be_critical(&config.classes, Direction::Downstream)
            && let Some(native) = &mut self.shard.sessions[self.slot].native
        {
            tally.overflowed += u64::from(!native.has_overflowed());
            native.overflow();
        }
    }

    /// The bytes to send to the player, if this datagram from the server may pass.
    fn admit<'p>(
        &mut self,
        now: Duration,
        config: &Config,
        datagram: &'p [u8],
        tally: &mut Tally,
    ) -> Result<&'p [u8], Reason> {
        if datagram.len() > MAX_PAYLOAD {
            return Err(Reason::Oversize);
        }
        let (class, payload) = classify(&config.classes, Direction::Downstream, datagram);
        let Shard { sessions, offered, .. } = &mut *self.shard;
        let session = &mut sessions[self.slot];
        let reason = if session.within_budget(now, &config.player, class, payload.len()) {
            offered[class as usize] += 1;
            if session.survives_shedding(self.shares, class) {
                session.credit.earn(&config.player);
                return Ok(payload);
            }
            Reason::Shed
        } else {
            Reason::DownstreamBudget
        };
        tally.shed[class as usize] += 1;
        Err(reason)
    }
}
