//! A seat, sealed for its player, so that a refresh needs no store.
//!
//! In base64url: the version, the key's id, a nonce, and then the expiry and the seat as JSON under AES-256-GCM. The
//! version, the key's id and the player's id are authenticated with it.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::aead::{Aad, NONCE_LEN, Nonce};

use super::queue::Seat;
use crate::keys::{Keys, random};

const VERSION: u8 = 1;
const HEADER_LEN: usize = 5;

#[derive(Debug, PartialEq)]
pub enum Fault {
    Invalid,
    Expired,
}

pub fn seal(keys: &Keys, player: &str, seat: &Seat, expiry: Duration) -> String {
    let (key, nonce) = (keys.sealing(), random());
    let header = [&[VERSION], &key.id[..]].concat();
    let mut sealed = serde_json::to_vec(&(expiry.as_millis() as u64, seat)).expect("it has only strings");
    let bound = Aad::from([&header, player.as_bytes()].concat());
    key.ticket
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), bound, &mut sealed)
        .expect("it is short");
    BASE64_URL_SAFE_NO_PAD.encode([&header, &nonce[..], &sealed].concat())
}

pub fn open(keys: &Keys, now: Duration, player: &str, ticket: &[u8]) -> Result<Seat, Fault> {
    let (expiry, seat) = unseal(keys, player, ticket).ok_or(Fault::Invalid)?;
    if now >= Duration::from_millis(expiry) { Err(Fault::Expired) } else { Ok(seat) }
}

fn unseal(keys: &Keys, player: &str, ticket: &[u8]) -> Option<(u64, Seat)> {
    let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(ticket).ok()?;
    let (header, rest) = bytes.split_first_chunk_mut::<HEADER_LEN>()?;
    let (nonce, sealed) = rest.split_first_chunk_mut::<NONCE_LEN>()?;
    let [VERSION, id @ ..] = *header else { return None };
    let bound = Aad::from([header, player.as_bytes()].concat());
    let json =
        keys.find(id)?.ticket.open_in_place(Nonce::assume_unique_for_key(*nonce), bound, sealed).ok()?;
    serde_json::from_slice(json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::keys;

    /// Players hold tickets across an upgrade.
    #[test]
    fn a_ticket_of_version_1_opens() {
        let ticket = "AfyjBwQAAAAAAAAAAAAAAAD8JnYLtMSqk2iJMHn_D9hl9_Noh4SR6Q96zbAe8jOnRbYA2RwIDkKybYiZ5mjK9ikp0KLJPI9FUld\
                      Pwp6kLAzqYry_0S5Nptzb06sTXOHw7VOpnomojQ";
        let seat = open(&keys(), Duration::ZERO, "alice", ticket.as_bytes()).unwrap();
        assert_eq!(
            [seat.id, seat.match_id, seat.session, seat.player_session.unwrap()],
            ["1-1", "m", "s", "p"]
        );
    }

    #[test]
    fn a_ticket_opens_only_whole_in_time_and_for_its_player() {
        let (id, match_id, session) = ("1-1".into(), "m".into(), "s".into());
        let seat = Seat { id, match_id, session, location: None, player_session: Some("p".into()) };
        let (now, expiry) = (Duration::from_secs(9), Duration::from_secs(10));
        let ticket = seal(&keys(), "alice", &seat, expiry).into_bytes();

        assert_eq!(open(&keys(), now, "alice", &ticket), Ok(seat));
        assert_eq!(open(&keys(), expiry, "alice", &ticket), Err(Fault::Expired));
        assert_eq!(open(&keys(), now, "alic", &ticket), Err(Fault::Invalid));
        assert_eq!(
            open(&Keys::parse(&Keys::generate()).unwrap(), now, "alice", &ticket),
            Err(Fault::Invalid)
        );
        for index in 0..ticket.len() {
            let mut changed = ticket.clone();
            changed[index] = if changed[index] == b'A' { b'Q' } else { b'A' };
            assert_eq!(open(&keys(), now, "alice", &changed), Err(Fault::Invalid));
            assert_eq!(open(&keys(), now, "alice", &ticket[..index]), Err(Fault::Invalid));
        }
    }
}
