//! The handshake. It keeps nothing for a client until that client has shown both its key and its address.

use std::hash::Hash;

use super::session::cookie;
use super::{Limits, Memory, Refusal, Session, Transmit};
use crate::timers::NONCE_LIFETIME_US;
use crate::wire::{
    Acks, Challenge, Down, DownBody, Gap, Header, Key, Nonce, Nonces, Packet, Up, UpBody, Verdict,
};

pub struct Acceptor {
    secret: Key,
    pub memory: Memory,
}

/// A packet that no session owns.
pub struct Attempt<'a, P> {
    pub packet: &'a Packet<'a, Up>,
    pub path: P,
    /// The session id in its token.
    pub id: &'a [u8],
    /// The session that has this id now.
    pub holder: Option<&'a Session<P>>,
}

impl Acceptor {
    /// `secret` must be random, and new at each start.
    pub fn new(secret: [u8; 16]) -> Self {
        Self { secret: Key(secret), memory: Memory::default() }
    }

    /// Either sends a challenge, or returns a session to take the holder's place and receive the packet.
    /// `session_key` gives the key of the packet's token.
    pub fn answer<P: Copy + Eq + Hash>(
        &self,
        now_us: u64,
        limits: &Limits,
        Attempt { packet, path, id, holder }: Attempt<P>,
        session_key: impl FnOnce() -> Key,
        transmit: &mut impl Transmit<P>,
    ) -> Result<Option<Session<P>>, Refusal> {
        let UpBody::Probe(probe) = packet.header.body else { return Err(Refusal::NoSession) };
        let Nonces { client, egress } = probe.nonces;
        let (keys, issued_us) = (session_key().traffic_keys(&probe.nonces), issued_at_us(&egress));
        let verdict = match holder {
            _ if egress == Nonce::default() => Verdict::NotYet,
            _ if egress != self.nonce(issued_us, id, &client) => Verdict::Restarted,
            Some(holder) if holder.nonces() == probe.nonces => Verdict::Overflowed,
            Some(holder) if issued_at_us(&holder.nonces().egress) >= issued_us => Verdict::Replaced,
            _ if now_us >= issued_us + NONCE_LIFETIME_US => Verdict::TimedOut,
            _ => Verdict::NotYet,
        };
        // The keys of a session that is gone came from an older token, so its probes can't be checked.
        if verdict == Verdict::NotYet && !packet.is_from(&keys.up) {
            return Err(Refusal::Forged);
        }
        let is_pending = verdict == Verdict::NotYet && egress != Nonce::default();
        let nonce = if is_pending { egress } else { self.nonce(now_us, id, &client) };
        let cookies = Key(self.secret.mac(b"cookies", [&nonce[..]]));
        if is_pending && probe.cookie == cookie(&cookies, &path) {
            return Ok(Some(Session::new(now_us, probe.nonces, keys, cookies, self.memory.clone())));
        }
        let (cookie, grace_seconds) = (cookie(&cookies, &path), limits.grace_seconds);
        let body = DownBody::Challenge(Challenge { verdict, nonce, cookie, grace_seconds });
        let header = Down { number: 0, acks: Acks::default(), holding: false, gap: Gap::default(), body };
        transmit(&path, &header.seal(&keys.down, []), &[]);
        Ok(None)
    }

    fn nonce(&self, issued_us: u64, id: &[u8], client: &Nonce) -> Nonce {
        let mac = self.secret.private_mac((issued_us, id, client));
        (u128::from(issued_us) << 64 | u128::from(u64::from_be_bytes(mac))).to_be_bytes()
    }
}

fn issued_at_us(nonce: &Nonce) -> u64 {
    (u128::from_be_bytes(*nonce) >> 64) as u64
}
