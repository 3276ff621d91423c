//! Native sessions in the table. Their protocol is in `relaykit_proto`; admission, the rate limit and shedding are
//! those of any session.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use relaykit_proto::server::{Attempt, Refusal};
use relaykit_proto::timers::{NEVER, TICK_US};
use relaykit_proto::wire::{Key, Packet, Up};

use super::session::NativeSession;
use super::{Egress, Outbox, Path, Replies, Shard, Upstream};
use crate::class::{Class, Direction, classify};
use crate::config::Config;
use crate::tally::Reason;

fn transmit(outbox: &mut impl Outbox) -> impl FnMut(&Path, &[u8], &[u8]) {
    |path, header, payload| outbox.send_to_player(path, &[header, payload].concat())
}

fn micros(now: Duration) -> u64 {
    now.as_micros() as u64
}

fn reason(refusal: Refusal) -> Reason {
    match refusal {
        Refusal::Forged => Reason::NativeForged,
        Refusal::Replayed => Reason::NativeReplayed,
        Refusal::NoSession => Reason::NativeNoSession,
        Refusal::ControlRate => Reason::NativeControlRate,
    }
}

impl<S> Egress<S> {
    /// Like [`upstream`](Self::upstream), for a native token. `session_key` gives that token's key.
    pub fn native_upstream(
        &self,
        now: Duration,
        config: &Config,
        Upstream { claims, path, payload }: Upstream,
        session_key: impl FnOnce() -> [u8; 16],
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<(), Reason> {
        let index = self.shard_of(&claims)?;
        let packet = Packet::<Up>::parse(payload).ok_or(Reason::NativeMalformed)?;
        let shard = &mut *self.shards[index].lock();
        let found = shard.slots.get(&claims.session).copied();
        let holder = found.and_then(|slot| shard.sessions[slot].native.as_deref());
        let slot = match found {
            Some(slot) if holder.is_some_and(|holder| holder.owns(&packet.header)) => slot,
            _ => {
                let id = &[&claims.session.player[..], &claims.session.rest].concat();
                let key = || Key(session_key());
                let attempt = Attempt { packet: &packet, path, id, holder };
                let limits = config.native.limits();
                let opened = self.acceptor.answer(micros(now), &limits, attempt, key, &mut transmit(outbox));
                let Some(native) = opened.map_err(reason)? else { return Ok(()) };
                // A player who starts again keeps the address that the server knows.
                let slot = match found {
                    Some(slot) => slot,
                    None => self.open(now, config, (index, shard), (&claims, path), outbox)?,
                };
                if shard.sessions[slot].native.replace(Box::new(native)).is_none() {
                    self.native_sessions.fetch_add(1, Relaxed);
                }
                slot
            }
        };
        let mut has_failed_over = false;
        let received = shard.with_native(slot, outbox, |native, outbox| {
            let epoch = native.epoch();
            let received = native.upstream(micros(now), path, &packet, &mut transmit(outbox));
            has_failed_over = native.epoch() != epoch;
            received
        });
        if has_failed_over {
            shard.sessions[slot].credit.make_up_for_silence(now, &config.player);
        }
        shard.flush_in_order(outbox);
        match received.transpose().map_err(reason)?.flatten() {
            Some(payload) => shard.pass_up(now, config, slot, path, payload, outbox),
            None => Ok(()),
        }
    }

    pub fn has_native_sessions(&self) -> bool {
        self.native_sessions.load(Relaxed) > 0
    }

    /// When [`tick`](Self::tick) next has work, in microseconds. It looks at every session.
    pub fn due_us(&self) -> u64 {
        self.shards
            .iter()
            .filter_map(|shard| shard.lock().due_us.iter().copied().min())
            .min()
            .unwrap_or(NEVER)
    }

    /// Sends the acknowledgements and replays that are due. Call it every [`TICK_US`].
    pub fn tick(&self, now: Duration, config: &Config, outbox: &mut impl Outbox) {
        let now_us = micros(now);
        let mut allowance =
            (u64::from(config.native.replay_packets_per_second.0) * TICK_US / 1_000_000) as usize;
        // Each tick goes on where the allowance ran out, so that every session gets its share.
        let (first_shard, first_slot) = *self.next_to_replay.lock();
        for step in 0..=self.shards.len() {
            let index = (first_shard + step) % self.shards.len();
            let shard = &mut *self.shards[index].lock();
            let middle = first_slot.min(shard.due_us.len());
            let slots = match step {
                0 => middle..shard.due_us.len(),
                _ if step == self.shards.len() => 0..middle,
                _ => 0..shard.due_us.len(),
            };
            for slot in slots {
                if shard.due_us[slot] > now_us {
                    continue;
                }
                let replayed = shard.with_native(slot, outbox, |native, outbox| {
                    native.tick(now_us, allowance, &mut transmit(outbox))
                });
                let replayed = replayed.unwrap_or(0);
                outbox.tally().replayed += replayed as u64;
                allowance -= replayed;
                if replayed > 0 && allowance == 0 {
                    *self.next_to_replay.lock() = (index, slot + 1);
                }
            }
            shard.flush_in_order(outbox);
        }
        outbox.flush();
    }

    /// The bytes that all rings hold.
    pub fn stored_bytes(&self) -> usize {
        self.acceptor.memory.used()
    }
}

impl<S> Shard<S> {
    /// Does `work` on a native session, and then notes what is next for it.
    fn with_native<P: Outbox, T>(
        &mut self,
        slot: usize,
        outbox: &mut P,
        work: impl FnOnce(&mut NativeSession, &mut P) -> T,
    ) -> Option<T> {
        if self.due_us.len() <= slot {
            self.due_us.resize(slot + 1, NEVER);
        }
        self.due_us[slot] = NEVER;
        let native = self.sessions.get_mut(slot)?.native.as_deref_mut()?;
        let (had_overflowed, was_replaying) = (native.has_overflowed(), native.is_replaying());
        let result = work(native, outbox);
        outbox.tally().overwritten += native.take_overwritten();
        outbox.tally().overflowed += u64::from(native.has_overflowed() && !had_overflowed);
        self.due_us[slot] = native.due_us();
        self.must_flush |= was_replaying || native.is_replaying();
        Some(result)
    }

    /// Several threads may send parts of a replay. So each sends its part before it unlocks, or the order would be
    /// lost.
    fn flush_in_order(&mut self, outbox: &mut impl Outbox) {
        if std::mem::take(&mut self.must_flush) {
            outbox.flush();
        }
    }
}

impl<S> Replies<'_, S> {
    /// Sends a datagram from the server on to the player, now or when the player is back.
    pub(super) fn pass_native(
        &mut self,
        now: Duration,
        config: &Config,
        datagram: &[u8],
        outbox: &mut impl Outbox,
    ) -> Result<(), Reason> {
        let (class, payload) = match classify(&config.classes, Direction::Downstream, datagram) {
            // The session promises these, so they count as load but are never shed.
            (Class::Critical, payload) => {
                self.shard.offered[Class::Critical as usize] += 1;
                self.shard.sessions[self.slot].credit.earn(&config.player);
                (relaykit_proto::wire::Class::Critical, payload)
            }
            (Class::Droppable, _) => {
                (relaykit_proto::wire::Class::Droppable, self.admit(now, config, datagram, outbox.tally())?)
            }
            _ => (relaykit_proto::wire::Class::Normal, self.admit(now, config, datagram, outbox.tally())?),
        };
        let is_taken = self.shard.with_native(self.slot, outbox, |native, outbox| {
            native.downstream(micros(now), &config.native.limits(), (class, payload), &mut transmit(outbox))
        });
        self.shard.flush_in_order(outbox);
        if is_taken == Some(true) { Ok(()) } else { Err(Reason::NativeAway) }
    }
}
