//! Any bytes, as a client's datagram and as a token's claims. Only an unaltered token or ticket opens, and only in
//! time. An egress takes no token that was made with an edge's key.

#![no_main]

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use arbitrary::Arbitrary;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use relaykit_common::clock::Now;
use relaykit_keys::ticket::{self, Fault};
use relaykit_keys::{Claims, Keys, Mode, Refusal, token};
use relaykit_proto::wire::MAX_PAYLOAD;

static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::parse(&Keys::generate()).unwrap());
static EDGE_KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::parse_for_edge(&KEYS.edge_file()).unwrap());
/// The tokens' cipher, as whoever has an edge's key file can make it.
static STOLEN: LazyLock<Aes256Gcm> = LazyLock::new(|| {
    let line = STANDARD.decode(KEYS.edge_file().trim().split_once(':').unwrap().1).unwrap();
    Aes256Gcm::new_from_slice(&line[4..36]).unwrap()
});

#[derive(Arbitrary, Debug)]
struct Case<'a> {
    server: (IpAddr, u16),
    is_native: bool,
    egress: u16,
    expiry: u32,
    now: u32,
    /// How much of the real token the forgery starts with.
    kept: u8,
    flip: (u8, u8),
    player: &'a str,
    bytes: &'a [u8],
}

/// Alters a token's claims, and encrypts them again under the signature that they had.
fn reseal(token: &[u8; token::LEN], (at, bits): (u8, u8)) -> Vec<u8> {
    let (header, nonce) = (&token[..5], <[u8; 12]>::try_from(&token[5..17]).unwrap().into());
    let (mut claims, tag) = (token[17..56].to_vec(), <[u8; 16]>::try_from(&token[56..]).unwrap().into());
    STOLEN.decrypt_inout_detached(&nonce, header, (&mut claims[..]).into(), &tag).unwrap();
    let at = usize::from(at) % claims.len();
    claims[at] ^= bits.max(1);
    let tag = STOLEN.encrypt_inout_detached(&nonce, header, (&mut claims[..]).into()).unwrap();
    [&token[..17], &claims, &tag].concat()
}

fn check_ticket(case: &Case, now: Duration) {
    let open = |keys: &Keys, player: &str, text: &[u8]| ticket::open::<u16>(keys, now, player, text);
    let expiry = Duration::from_secs(case.expiry.into());
    let text = ticket::seal(&KEYS, case.player, &case.egress, expiry);
    let expected = if now < expiry { Ok((case.egress, expiry)) } else { Err(Fault::Expired) };
    assert_eq!(open(&KEYS, case.player, text.as_bytes()), expected);

    let mut altered = URL_SAFE_NO_PAD.decode(&text).unwrap();
    let at = usize::from(case.flip.0) % altered.len();
    altered[at] ^= case.flip.1.max(1);
    for opened in [
        open(&KEYS, case.player, URL_SAFE_NO_PAD.encode(altered).as_bytes()),
        open(&KEYS, case.player, case.bytes),
        open(&KEYS, &format!("{}2", case.player), text.as_bytes()),
        open(&EDGE_KEYS, case.player, text.as_bytes()),
    ] {
        assert_eq!(opened, Err(Fault::Invalid));
    }
}

libfuzzer_sys::fuzz_target!(|case: Case| {
    let now = Now { steady: Duration::ZERO, unix: Duration::from_secs(case.now.into()) };
    let server = SocketAddr::new(case.server.0.to_canonical(), case.server.1);
    let mode = if case.is_native { Mode::Native } else { Mode::Plain };
    let claims = Claims::new(mode, case.player, server, case.egress, case.expiry);
    let token = claims.seal(&KEYS);

    let expected = match () {
        () if case.bytes.len() > MAX_PAYLOAD => Err(Refusal::Oversize),
        () => Ok((claims, case.bytes)),
    };
    let mut altered = [&token, case.bytes].concat();
    assert_eq!(token::open(&KEYS, &altered), expected);
    assert_eq!(token::open(&EDGE_KEYS, &altered), expected);
    assert_eq!(claims.expired_for(now).is_some(), case.now >= case.expiry);

    altered[usize::from(case.flip.0) % token::LEN] ^= case.flip.1;
    let spliced = [&token[..usize::from(case.kept) % token::LEN], case.bytes].concat();
    for forgery in [altered, spliced] {
        assert!(token::open(&KEYS, &forgery).is_err() || forgery.starts_with(&token));
    }

    assert!(token::session_key(&KEYS, &token).is_some() && token::session_key(&EDGE_KEYS, &token).is_none());
    for forgery in [claims.seal(&EDGE_KEYS).to_vec(), reseal(&token, case.flip)] {
        assert_eq!(token::open(&KEYS, &forgery), Err(Refusal::TokenUnsigned));
    }
    check_ticket(&case, now.unix);
});
