//! The handshake. It keeps nothing for a client until that client has shown both its key and its address.

use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::paths::Paths;
use super::{Limits, Memory, Refusal, Session};
use crate::timers::NONCE_LIFETIME_US;
use crate::wire::{Challenge, Down, Frame, Key, Nonce, Nonces, Packet, Steering, Verdict, Version, is_same};

const CHALLENGE_LEN: usize = 66;
/// A nonce has its time without so many of the lowest bits.
const TIME_SHIFT: u32 = 8;

/// Its nonces are: the version (1 byte), the egress's id (2), a mark of this run (2), the time (6) and a MAC (5).
pub struct Acceptor {
    secret: Key,
    issuer: [u8; 4],
    highest: Version,
    /// Nonces from before this time open no session.
    floor_us: AtomicU64,
    pub memory: Memory,
}

/// A packet that no session owns.
pub struct Attempt<'a, P> {
    pub packet: &'a [u8],
    pub path: P,
    /// The session id in its token.
    pub id: &'a [u8],
    /// The session that has this id now.
    pub holder: Option<&'a Session<P>>,
}

impl Acceptor {
    /// `secret` must be random, and new at each start.
    pub fn new(egress: u16, secret: [u8; 16]) -> Self {
        let ([high, low], [first, second, ..]) = (egress.to_be_bytes(), Key(secret).mac(b"run", []));
        Self {
            secret: Key(secret),
            issuer: [high, low, first, second],
            highest: Version::Two,
            floor_us: 0.into(),
            memory: Memory::default(),
        }
    }

    /// For tests and benchmarks: an egress from before version 2.
    pub fn only_version_1(self) -> Self {
        Self { highest: Version::One, ..self }
    }

    /// Either gives `reply` a challenge, or returns a session to take the holder's place and receive the packet.
    /// `session_key` gives the key of the packet's token.
    pub fn answer<P: Copy + Eq + Hash>(
        &self,
        now_us: u64,
        limits: &Limits,
        attempt: Attempt<P>,
        session_key: impl FnOnce() -> Key,
        reply: impl FnOnce(&[u8]),
    ) -> Result<Option<Session<P>>, Refusal> {
        let probe = match Packet::<Steering>::peek(attempt.packet).map(|mut packet| packet.frames.next()) {
            Some(Some(Frame::Probe(probe))) => probe,
            None if Version::of(attempt.packet) != Some(Version::Two) => return Err(Refusal::Malformed),
            _ => return Err(Refusal::NoSession),
        };
        let (session_key, nonces) = (session_key(), probe.nonces);
        let ([up, down], verdict) =
            (session_key.signing_keys(&nonces), self.verdict(now_us, &nonces, &attempt));
        // The keys of a session that is gone came from an older token, so its probes can't be checked.
        if verdict == Verdict::NotYet && !up.has_signed(attempt.packet) {
            return Err(Refusal::Forged);
        }
        if verdict == Verdict::NotYet && limits.require_encryption && nonces.offered() == Version::One {
            return Err(Refusal::Unencrypted);
        }
        let is_pending = verdict == Verdict::NotYet && nonces.egress != Nonce::default();
        let nonce = if is_pending { nonces.egress } else { self.nonce(now_us, attempt.id, &nonces) };
        let paths = Paths::new(Key(self.secret.mac(b"cookies", [&nonce[..]])));
        let cookie = paths.cookie(&attempt.path);
        if is_pending && probe.cookie == cookie {
            return Ok(Some(Session::new(
                now_us,
                nonces,
                session_key.traffic_keys(&nonces),
                paths,
                self.memory.clone(),
            )));
        }
        let challenge = Challenge { verdict, nonce, cookie, grace_seconds: limits.grace_seconds };
        let mut packet = [0; CHALLENGE_LEN];
        down.sign(&Down::default(), Some(Frame::Challenge(challenge)), &mut packet);
        reply(&packet);
        Ok(None)
    }

    /// Call it for each session that is dropped without a successor. If a recording of its handshake could open it
    /// again, its keys would encrypt a second time with the same packet numbers.
    pub fn forget<P: Copy + Eq + Hash>(&self, session: &Session<P>) {
        self.floor_us.fetch_max(issued_at_us(&session.nonces().egress) + 1, Relaxed);
    }

    fn verdict<P: Copy + Eq + Hash>(&self, now_us: u64, nonces: &Nonces, attempt: &Attempt<P>) -> Verdict {
        let (egress, issued_us) = (nonces.egress, issued_at_us(&nonces.egress));
        let is_from_earlier_run = egress[1..3] == self.issuer[..2] && egress[3..5] != self.issuer[2..];
        match attempt.holder.map(Session::nonces) {
            _ if egress == Nonce::default() => Verdict::NotYet,
            _ if !is_same(egress, self.nonce(issued_us, attempt.id, nonces)) => match nonces.version() {
                Version::Two if !is_from_earlier_run => Verdict::OtherServer,
                _ => Verdict::Restarted,
            },
            Some(held) if held == *nonces => Verdict::Overflowed,
            Some(held) if issued_at_us(&held.egress) >= issued_us => Verdict::Replaced,
            _ if now_us >= issued_us + NONCE_LIFETIME_US || issued_us < self.floor_us.load(Relaxed) => {
                Verdict::TimedOut
            }
            _ => Verdict::NotYet,
        }
    }

    fn nonce(&self, now_us: u64, id: &[u8], nonces: &Nonces) -> Nonce {
        let mut nonce = Nonce::default();
        nonce[0] = if nonces.offered().min(self.highest) == Version::Two { Version::Two as u8 } else { 0 };
        nonce[1..5].copy_from_slice(&self.issuer);
        nonce[5..11].copy_from_slice(&(now_us >> TIME_SHIFT).to_be_bytes()[2..]);
        let mac = self.secret.mac(&nonce[..11], [&nonces.client[..], id]);
        nonce[11..].copy_from_slice(&mac[..5]);
        nonce
    }
}

fn issued_at_us(nonce: &Nonce) -> u64 {
    nonce[5..11].iter().fold(0, |time, &byte| time << 8 | u64::from(byte)) << TIME_SHIFT
}
