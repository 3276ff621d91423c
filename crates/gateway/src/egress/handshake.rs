//! Native packets that no session owns. Each gets a challenge, a notice of why not, or a session.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use relaykit_keys::Mode;
use relaykit_proto::server::{Attempt, Request};
use relaykit_proto::wire::{Finding, Key};

use super::native::reason;
use super::session::PlayerSession;
use super::{Egress, Outbox, Path, Shard, Upstream, micros};
use crate::class::{Direction, classify};
use crate::config::Config;
use crate::tally::Reason;

impl<S> Egress<S> {
    /// Takes a packet whose token has expired. A native probe is told so.
    pub fn refuse_expired(
        &self,
        now: Duration,
        config: &Config,
        packet: Upstream,
        session_key: impl FnOnce() -> [u8; 16],
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<(), Reason> {
        let shard = &mut *self.shards[self.shard_of(&packet.claims)?].lock();
        if packet.claims.session.mode == Mode::Native
            && let Ok(request) = self.read(now, config, shard, (packet, session_key))
        {
            self.notify(now, (&packet, &request), Finding::TokenExpired, outbox);
        }
        match shard.slots.get(&packet.claims.session) {
            Some(&slot) => shard.sessions[slot].noted(Err(Reason::TokenExpired)),
            None => Err(Reason::TokenExpired),
        }
    }

    /// Returns the slot of the session that the packet has opened, if any.
    pub(super) fn accept(
        &self,
        now: Duration,
        config: &Config,
        (index, shard): (usize, &mut Shard<S>),
        (packet, session_key): (Upstream, impl FnOnce() -> [u8; 16]),
        outbox: &mut impl Outbox<Socket = S>,
    ) -> Result<Option<usize>, Reason> {
        let (Upstream { claims, path, .. }, request) =
            (packet, self.read(now, config, shard, (packet, session_key))?);
        // A player who starts again keeps the address that the server knows.
        let admitted = match shard.slots.get(&claims.session) {
            Some(&slot) => Ok(request.is_proven.then_some(slot)),
            None if request.is_proven => {
                self.open(now, config, (index, shard), (&claims, path), outbox).map(Some)
            }
            // A refusal need not wait for the second probe.
            None => self.applicant(now, &claims, path).and_then(|applicant| match request.is_new() {
                true => self.admission.lock().check(now, config, &applicant).map(|()| None),
                false => Ok(None),
            }),
        };
        match admitted {
            Ok(None) => outbox.send_to_player(&path, &request.challenge()),
            Ok(Some(slot)) if request.query.is_some() => {
                let finding = try_server(now, config, &mut shard.sessions[slot], &request, outbox);
                self.notify(now, (&packet, &request), finding, outbox);
            }
            Ok(Some(slot)) => {
                let native = self.acceptor.open(micros(now), request);
                outbox.tally().handshakes[native.version() as usize - 1] += 1;
                if shard.sessions[slot].native.replace(Box::new(native)).is_none() {
                    self.native_sessions.fetch_add(1, Relaxed);
                }
                return Ok(Some(slot));
            }
            Err(refusal) => {
                refusal.finding().inspect(|&finding| self.notify(now, (&packet, &request), finding, outbox));
                return Err(refusal);
            }
        }
        Ok(None)
    }

    fn read(
        &self,
        now: Duration,
        config: &Config,
        shard: &Shard<S>,
        (Upstream { claims, path, payload }, session_key): (Upstream, impl FnOnce() -> [u8; 16]),
    ) -> Result<Request<Path>, Reason> {
        let holder =
            shard.slots.get(&claims.session).and_then(|&slot| shard.sessions[slot].native.as_deref());
        let attempt = Attempt { packet: payload, path, id: &claims.session.bytes(), holder };
        self.acceptor
            .read(micros(now), &config.native.limits(), attempt, || Key(session_key()))
            .map_err(reason)
    }

    fn notify(
        &self,
        now: Duration,
        (packet, request): (&Upstream, &Request<Path>),
        finding: Finding,
        outbox: &mut impl Outbox,
    ) {
        if self.notices.lock().allows(now, packet.claims.session.player) {
            outbox.send_to_player(&packet.path, &request.notice(finding));
        }
    }
}

/// The first query with each nonce sends its payload to the server, and those after it learn what came of that.
fn try_server<S>(
    now: Duration,
    config: &Config,
    session: &mut PlayerSession<S>,
    request: &Request<Path>,
    outbox: &mut impl Outbox<Socket = S>,
) -> Finding {
    if session.native.is_none() && request.issued_at_us() > session.queried_us {
        (session.queried_us, session.replied, session.refused) = (request.issued_at_us(), None, None);
        let packet =
            classify(&config.classes, Direction::Upstream, request.query.as_deref().unwrap_or_default());
        let passed = session.upstream(now, &config.player, session.path, packet, outbox);
        outbox.tally().note(passed);
    }
    match session {
        PlayerSession { refused: Some(_), .. } => Finding::ServerUnreachable,
        PlayerSession { native: Some(_), .. } => Finding::InUse,
        PlayerSession { replied: Some(_), .. } => Finding::ServerAnswered,
        _ => Finding::ServerSilent,
    }
}
