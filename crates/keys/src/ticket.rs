//! A seat, sealed for its player, so that a refresh needs no store.
//!
//! In base64url: the version, the key's id, a nonce, and then the expiry and the seat as JSON under AES-256-GCM. The
//! version, the key's id and the player's id are authenticated with it.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::aead::{Aad, NONCE_LEN, Nonce};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::file::{Keys, random};

/// A seat of version 1 lacks its mode, and is otherwise the same.
const VERSION: u8 = 2;
const HEADER_LEN: usize = 5;

#[derive(Debug, PartialEq)]
pub enum Fault {
    Invalid,
    Expired,
}

pub fn seal(keys: &Keys, player: &str, seat: &impl Serialize, expiry: Duration) -> String {
    let (key, nonce) = (keys.sealing(), random());
    let header = [&[VERSION], &key.id[..]].concat();
    let mut sealed = serde_json::to_vec(&(expiry.as_millis() as u64, seat)).expect("it has only strings");
    let bound = Aad::from([&header, player.as_bytes()].concat());
    let private = key.private.as_ref().expect("only an edge loads keys in part, and it makes no tickets");
    private
        .ticket
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), bound, &mut sealed)
        .expect("it is short");
    BASE64_URL_SAFE_NO_PAD.encode([&header, &nonce[..], &sealed].concat())
}

/// Returns the seat and its expiry.
pub fn open<Seat: DeserializeOwned>(
    keys: &Keys,
    now: Duration,
    player: &str,
    ticket: &[u8],
) -> Result<(Seat, Duration), Fault> {
    let (expiry, seat) = unseal(keys, player, ticket).ok_or(Fault::Invalid)?;
    let expiry = Duration::from_millis(expiry);
    if now >= expiry { Err(Fault::Expired) } else { Ok((seat, expiry)) }
}

fn unseal<Seat: DeserializeOwned>(keys: &Keys, player: &str, ticket: &[u8]) -> Option<(u64, Seat)> {
    let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(ticket).ok()?;
    let (header, rest) = bytes.split_first_chunk_mut::<HEADER_LEN>()?;
    let (nonce, sealed) = rest.split_first_chunk_mut::<NONCE_LEN>()?;
    let [1..=VERSION, id @ ..] = *header else { return None };
    let bound = Aad::from([header, player.as_bytes()].concat());
    let json = keys
        .find(id)?
        .private
        .as_ref()?
        .ticket
        .open_in_place(Nonce::assume_unique_for_key(*nonce), bound, sealed)
        .ok()?;
    serde_json::from_slice(json).ok()
}
