//! Native sessions: the client's half of docs/native-protocol.md. While one runs, the router hands it every packet,
//! and the policy and the plain path rest.

mod inputs;
mod life;
mod link;
mod relay;
mod relays;
mod traffic;

use std::hash::{BuildHasher, RandomState};

use relaykit_wire::{Key, MAX_PAYLOAD, UP_OVERHEAD};

use super::RouterConfig;
use super::events::Events;
use super::state::{Match, State};
use crate::MAX_OVERHEAD;
use crate::details::SessionKey;
use crate::error::{Result, error};
use inputs::Inputs;
use life::Phase;
use link::Link;
use relays::Relays;

pub(super) struct Native {
    /// The `SessionKey` of the current token.
    key: Key,
    /// Makes nonces. They need only differ from those of every other session with this key.
    nonce_maker: Key,
    phase: Phase,
    link: Link,
    relays: Relays,
    inputs: Inputs,
    /// The token, and the header of the datagram being framed.
    prefix: Vec<u8>,
    /// When a new packet last came, or the handshake began.
    heard_us: u64,
}

/// What the router lends to a native session for one call.
pub(super) struct Host<'a> {
    now_us: u64,
    config: &'a RouterConfig,
    keepalive_payload: &'a [u8],
    game: &'a mut Match,
    events: &'a mut Events,
}

/// The overhead and the longest datagram, from those of a plain session with the same token.
pub(super) fn sizes(token_len: usize, max_datagram: usize) -> Result<(usize, usize)> {
    match token_len + UP_OVERHEAD {
        overhead @ ..=MAX_OVERHEAD => Ok((overhead, max_datagram.min(overhead + MAX_PAYLOAD))),
        _ => Err(error!(InvalidInput, "a token of {token_len} bytes is too long for a native session")),
    }
}

impl State {
    #[inline(always)]
    pub(super) fn native(&mut self) -> Option<(&mut Native, Host<'_>)> {
        let Self { native, now_us, config, keepalive_payload, game, events, .. } = self;
        Some((native.as_deref_mut()?, Host { now_us: *now_us, config, keepalive_payload, game, events }))
    }

    /// Follows an update: a key starts a session or carries one on, and none ends it.
    pub(super) fn update_native(&mut self, key: Option<SessionKey>) {
        let Some(key) = key.map(|key| Key(key.0)) else {
            self.native = None;
            return;
        };
        let (now_us, redundant) = (self.now_us, self.config.redundant);
        let native = self.native.get_or_insert_with(|| Box::new(Native::new(now_us, key, redundant)));
        native.relays.replace(now_us, &self.game.endpoints.addrs());
        // A handshake can't be finished under another token's key.
        if std::mem::replace(&mut native.key, key) != key && native.phase == Phase::Greeting {
            native.greet(now_us);
        }
        if let Some((native, mut host)) = self.native() {
            native.steer(&mut host);
        }
    }
}

impl Native {
    fn new(now_us: u64, key: Key, redundant: bool) -> Self {
        let random = RandomState::new();
        let nonce_maker =
            Key(key.mac(&random.hash_one(0).to_be_bytes(), [&random.hash_one(1).to_be_bytes()[..]]));
        // Keys differ, so players who lost their network together don't come back in step.
        let seed = u64::from_be_bytes(key.private_mac("jitter"));
        Self {
            key,
            nonce_maker,
            phase: Phase::Greeting,
            link: Link::new(&key, nonce_maker.mac(b"first", [])),
            relays: Relays::new(redundant, seed),
            inputs: Inputs::new(),
            prefix: Vec::with_capacity(2 * MAX_OVERHEAD),
            heard_us: now_us,
        }
    }
}
