//! Sealed tokens. Their length is fixed, because AWS's wire has no length field.

use std::net::SocketAddr;

use relaykit_proto::wire::{MAX_PAYLOAD, UP_OVERHEAD};
use ring::aead::{Aad, NONCE_LEN, Nonce};
use ring::digest::{Context, SHA256};
use ring::hmac;

use crate::claims::{Claims, EgressId, Mode, PlayerHash, Refusal, SessionId};
use crate::fields::{ADDR_LEN, Reader, Writer};
use crate::file::{Keys, random};

pub const LEN: usize = 72;

const VERSION: u8 = 1;
/// The version and the key id: in the clear, and authenticated.
const HEADER_LEN: usize = 5;
const CLAIMS_LEN: usize = 39;

impl PlayerHash {
    pub fn of(player: &str) -> Self {
        Self(hash(&[b"relaykit v1 player", player.as_bytes()]))
    }
}

impl SessionId {
    fn new(player: &str, server: SocketAddr, mode: Mode) -> Self {
        let mut place = [0; 1 + ADDR_LEN];
        Writer(&mut place).put(&[mode as u8]).addr(server);
        Self {
            mode,
            player: PlayerHash::of(player),
            rest: hash(&[b"relaykit v1 session", &place, player.as_bytes()]),
        }
    }
}

fn hash<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    Reader(context.finish().as_ref()).take()
}

impl Claims {
    pub fn plain(player: &str, server: SocketAddr, egress: EgressId, expiry: u32) -> Self {
        Self::new(Mode::Plain, player, server, egress, expiry)
    }

    pub fn new(mode: Mode, player: &str, server: SocketAddr, egress: EgressId, expiry: u32) -> Self {
        Self { session: SessionId::new(player, server, mode), expiry, egress, server }
    }

    pub fn seal(&self, keys: &Keys) -> [u8; LEN] {
        self.seal_with(keys, random())
    }

    /// For tests, which need the same token each time. A nonce must never be used twice.
    pub fn seal_with(&self, keys: &Keys, nonce: [u8; NONCE_LEN]) -> [u8; LEN] {
        let key = keys.sealing();
        let mut token = [0; LEN];
        Writer(&mut token)
            .put(&[VERSION])
            .put(&key.id)
            .put(&nonce)
            .put(&[self.session.mode as u8])
            .put(&self.session.bytes())
            .put(&self.expiry.to_be_bytes())
            .put(&self.egress.to_be_bytes())
            .addr(self.server);
        let (clear, sealed) = token.split_at_mut(HEADER_LEN + NONCE_LEN);
        let (claims, tag) = sealed.split_at_mut(CLAIMS_LEN);
        let (nonce, header) = (Nonce::assume_unique_for_key(nonce), Aad::from(&clear[..HEADER_LEN]));
        let made = key.token.seal_in_place_separate_tag(nonce, header, claims).expect("it is short");
        tag.copy_from_slice(made.as_ref());
        token
    }
}

/// The start of a token's nonce, which tells it from any other without a key.
pub type Mark = [u8; 8];

/// For a datagram that has opened.
pub fn mark(datagram: &[u8]) -> Mark {
    Reader(&datagram[HEADER_LEN..]).take()
}

/// The `SessionKey` for a datagram's token. It never crosses the relays: the egress derives it again. An edge's key
/// gives none.
pub fn session_key(keys: &Keys, datagram: &[u8]) -> Option<[u8; 16]> {
    let token = datagram.first_chunk::<LEN>()?;
    let key = keys.find(Reader(&token[1..]).take())?;
    Some(Reader(hmac::sign(&key.private.as_ref()?.session, token).as_ref()).take())
}

/// Splits a client's datagram into its token's claims and what follows it. The cheapest checks come first.
/// **The token may have expired**: ask [`Claims::expired_for`].
pub fn open<'a>(keys: &Keys, datagram: &'a [u8]) -> Result<(Claims, &'a [u8]), Refusal> {
    let (token, payload) = datagram.split_first_chunk::<LEN>().ok_or(Refusal::TokenTruncated)?;
    let mut fields = Reader(token);
    if fields.take() != [VERSION] {
        return Err(Refusal::TokenVersion);
    }
    let key = keys.find(fields.take()).ok_or(Refusal::TokenKey)?;
    let nonce = Nonce::assume_unique_for_key(fields.take());
    let mut sealed: [u8; LEN - HEADER_LEN - NONCE_LEN] = fields.take();
    let opened = key.token.open_in_place(nonce, Aad::from(&token[..HEADER_LEN]), &mut sealed);

    let mut fields = Reader(opened.map_err(|_| Refusal::TokenForged)?);
    let mode = Mode::from_byte(fields.take()).ok_or(Refusal::TokenVersion)?;
    let claims = Claims {
        session: SessionId { mode, player: PlayerHash(fields.take()), rest: fields.take() },
        expiry: u32::from_be_bytes(fields.take()),
        egress: u16::from_be_bytes(fields.take()),
        server: fields.addr(),
    };
    let header = if mode == Mode::Native { UP_OVERHEAD } else { 0 };
    if payload.len() > header + MAX_PAYLOAD {
        return Err(Refusal::Oversize);
    }
    Ok((claims, payload))
}

#[cfg(test)]
mod tests;
