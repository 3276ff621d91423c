//! Sealed tokens. Their length is fixed, because AWS's wire has no length field.

use std::net::SocketAddr;

use ring::aead::{Aad, NONCE_LEN, Nonce};
use ring::digest::{Context, SHA256};
use ring::hmac;

use crate::fields::{ADDR_LEN, Reader, Writer};
use crate::keys::{Keys, random};
use crate::tally::Reason;
use crate::{MAX_PAYLOAD, Now};

pub const LEN: usize = 72;

const VERSION: u8 = 1;
/// The version and the key id: in the clear, and authenticated.
const HEADER_LEN: usize = 5;
const CLAIMS_LEN: usize = 39;

pub type EgressId = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// AWS's wire.
    Plain = 0,
    /// Every packet is authenticated with keys that come from the token's [`session_key`].
    Native = 1,
}

/// An unkeyed hash, so that every token for one player and server continues one session, under any key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId {
    /// Of the player alone, for limits that span a player's sessions.
    pub(crate) player: [u8; 8],
    pub(crate) rest: [u8; 6],
}

impl SessionId {
    fn new(player: &str, server: SocketAddr, mode: Mode) -> Self {
        let mut place = [0; 1 + ADDR_LEN];
        Writer(&mut place).put(&[mode as u8]).addr(server);
        Self {
            player: hash(&[b"relaykit v1 player", player.as_bytes()]),
            rest: hash(&[b"relaykit v1 session", &place, player.as_bytes()]),
        }
    }
}

fn hash<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    Reader(context.finish().as_ref()).take()
}

/// What a token says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claims {
    pub mode: Mode,
    pub session: SessionId,
    /// The first second, since 1970, in which the token is refused.
    pub expiry: u32,
    pub egress: EgressId,
    pub server: SocketAddr,
}

impl Claims {
    pub fn plain(player: &str, server: SocketAddr, egress: EgressId, expiry: u32) -> Self {
        Self::new(Mode::Plain, player, server, egress, expiry)
    }

    pub fn new(mode: Mode, player: &str, server: SocketAddr, egress: EgressId, expiry: u32) -> Self {
        Self { mode, session: SessionId::new(player, server, mode), expiry, egress, server }
    }

    pub fn seal(&self, keys: &Keys) -> [u8; LEN] {
        self.seal_with(keys, random())
    }

    pub(crate) fn seal_with(&self, keys: &Keys, nonce: [u8; NONCE_LEN]) -> [u8; LEN] {
        let key = keys.sealing();
        let mut token = [0; LEN];
        Writer(&mut token)
            .put(&[VERSION])
            .put(&key.id)
            .put(&nonce)
            .put(&[self.mode as u8])
            .put(&self.session.player)
            .put(&self.session.rest)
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

/// The `SessionKey` for a datagram's token. It never crosses the relays: the egress derives it again.
pub fn session_key(keys: &Keys, datagram: &[u8]) -> Option<[u8; 16]> {
    let token = datagram.first_chunk::<LEN>()?;
    let key = keys.find(Reader(&token[1..]).take())?;
    Some(Reader(hmac::sign(&key.session, token).as_ref()).take())
}

/// Splits a client's datagram into its token's claims and what follows it. The cheapest checks come first.
pub fn open<'a>(keys: &Keys, now: Now, datagram: &'a [u8]) -> Result<(Claims, &'a [u8]), Reason> {
    let (token, payload) = datagram.split_first_chunk::<LEN>().ok_or(Reason::TokenTruncated)?;
    let mut fields = Reader(token);
    if fields.take() != [VERSION] {
        return Err(Reason::TokenVersion);
    }
    let key = keys.find(fields.take()).ok_or(Reason::TokenKey)?;
    let nonce = Nonce::assume_unique_for_key(fields.take());
    let mut sealed: [u8; LEN - HEADER_LEN - NONCE_LEN] = fields.take();
    let opened = key.token.open_in_place(nonce, Aad::from(&token[..HEADER_LEN]), &mut sealed);

    let mut fields = Reader(opened.map_err(|_| Reason::TokenForged)?);
    let claims = Claims {
        mode: match fields.take() {
            [0] => Mode::Plain,
            [1] => Mode::Native,
            _ => return Err(Reason::TokenVersion),
        },
        session: SessionId { player: fields.take(), rest: fields.take() },
        expiry: u32::from_be_bytes(fields.take()),
        egress: u16::from_be_bytes(fields.take()),
        server: fields.addr(),
    };
    if now.unix.as_secs() >= u64::from(claims.expiry) {
        return Err(Reason::TokenExpired);
    }
    let header = if claims.mode == Mode::Native { relaykit_proto::wire::UP_OVERHEAD } else { 0 };
    if payload.len() > header + MAX_PAYLOAD {
        return Err(Reason::Oversize);
    }
    Ok((claims, payload))
}

#[cfg(test)]
mod tests;
