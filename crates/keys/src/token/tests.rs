use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::fixtures::{SPECIFICATION, addr, at, keys};

fn alice() -> Claims {
    Claims::plain("alice", addr("10.0.0.5:7777"), 3, 1_800_000_180)
}

#[test]
fn it_matches_the_specification() {
    let token = alice().seal(&keys());
    assert!(SPECIFICATION.contains(&BASE64_STANDARD.encode(token)));
    assert!(SPECIFICATION.contains(&BASE64_STANDARD.encode(session_key(&keys(), &token).unwrap())));
}

#[test]
fn it_opens_until_it_expires_and_shows_no_address() {
    for server in ["10.0.0.5:7777", "[fd00::a00:5]:7777"] {
        let claims = Claims { server: addr(server), ..alice() };
        let datagram = [&claims.seal(&keys())[..], b"move"].concat();
        assert!(!datagram.windows(6).any(|bytes| bytes == [10, 0, 0, 5, 0x1e, 0x61]));
        assert_eq!(open(&keys(), &datagram), Ok((claims, &b"move"[..])));
        assert_eq!([179_999, 180_000].map(|ms| claims.expired_for(at(ms))), [None, Some(0)]);
    }
}

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    let (keys, token) = (keys(), alice().seal(&keys()));
    for index in 0..LEN {
        assert_eq!(open(&keys, &token[..index]), Err(Refusal::TokenTruncated));
        let reason = match index {
            0 => Refusal::TokenVersion,
            1..HEADER_LEN => Refusal::TokenKey,
            _ => Refusal::TokenForged,
        };
        for bit in 0..8 {
            let mut altered = token;
            altered[index] ^= 1 << bit;
            assert_eq!(open(&keys, &altered), Err(reason));
        }
    }
}

#[test]
fn an_edge_can_make_no_token_that_an_egress_takes() {
    let (whole, edge) = (keys(), Keys::parse_for_edge(&keys().edge_file()).unwrap());
    for mode in [Mode::Plain, Mode::Native] {
        let claims = Claims::new(mode, "alice", addr("10.0.0.5:7777"), 3, 1_800_000_180);
        let made = claims.seal(&edge);
        assert_eq!(
            (open(&edge, &made).unwrap().0, open(&whole, &made)),
            (claims, Err(Refusal::TokenUnsigned))
        );

        // It can also encrypt other claims under the signature of a token that it has seen.
        let mut token = claims.seal(&whole);
        let (clear, sealed) = token.split_at_mut(HEADER_LEN + NONCE_LEN);
        let (header, signature) = clear.split_at(HEADER_LEN);
        let (cipher, nonce) =
            (&edge.sealing().token, || Nonce::try_assume_unique_for_key(signature).unwrap());
        let opened = cipher.open_in_place(nonce(), Aad::from(header), sealed).unwrap().to_vec();
        for index in 0..CLAIMS_LEN {
            let mut other = opened.clone();
            other[index] ^= 1;
            cipher.seal_in_place_append_tag(nonce(), Aad::from(header), &mut other).unwrap();
            let forged = [&*clear, &other[..]].concat();
            assert!(open(&edge, &forged).is_ok());
            assert_eq!(open(&whole, &forged), Err(Refusal::TokenUnsigned));
        }
    }
}

#[test]
fn neighbouring_steps_of_a_rotation_open_each_others_tokens() {
    let (old, new) = (Keys::generate(), Keys::generate());
    let steps = [old.clone(), format!("{old}{new}"), format!("{new}{old}"), new]
        .map(|text| Keys::parse(&text).unwrap());
    for pair in steps.windows(2) {
        for (sealer, opener) in [(0, 1), (1, 0)] {
            assert_eq!(open(&pair[opener], &alice().seal(&pair[sealer])).unwrap().0, alice());
        }
    }
    assert_eq!(open(&steps[3], &alice().seal(&steps[0])), Err(Refusal::TokenKey));
}

#[test]
fn the_session_depends_on_player_and_server_alone() {
    let session = |player, server| Claims::plain(player, addr(server), 0, 1).session;
    assert_eq!(session("alice", "10.0.0.5:7777"), alice().session);
    assert_ne!(session("alice", "10.0.0.5:7778"), alice().session);
    assert_ne!(session("bob", "10.0.0.5:7777"), alice().session);
}
