//! Any bytes, to the parsers of both forms and directions. What parses is sealed and opened again unchanged, and no
//! altered packet passes its tag.

#![no_main]

use std::fmt::Debug;

use relaykit_fuzz::native::{KEY, connection, encrypt, seal};
use relaykit_proto::wire::*;

fn name(channel: u8) -> SessionName {
    let identity = Identity { client: 1, connection: connection(0), channel };
    SessionName { identity, client_nonce: [1; 16], egress_nonce: [2; 16] }
}

fn flip(packet: &mut [u8], noise: &[u8]) {
    let at = usize::from(u16::from_be_bytes([noise[0], noise[1]])) % packet.len();
    packet[at] ^= noise[2].max(1);
}

fn check_signed<D: Direction + PartialEq + Debug>(bytes: &[u8]) {
    let Some(Packet { header, frames }) = Packet::<D>::peek(bytes) else { return };
    let [frame] = frames.collect::<Vec<_>>()[..] else { panic!("a signed packet has one frame") };
    let ([key, other_way], mut signed) = (KEY.signing_keys(&name(0)), vec![0; bytes.len()]);
    assert_eq!(key.sign(&header, frame, &mut signed), bytes.len());
    let again = Packet::<D>::peek(&signed).unwrap();
    assert_eq!((again.header, again.frames.collect()), (header, vec![frame]));
    assert!(key.has_signed(&signed) && !other_way.has_signed(&signed));
    flip(&mut signed, bytes);
    assert!(!key.has_signed(&signed));
}

/// A peer with the key can put any bytes under a good tag.
fn check_encrypted<D: Direction + PartialEq + Debug>(bytes: &[u8]) {
    let name = name((bytes.len() % CHANNELS) as u8);
    let (keys, mut encrypted) = (KEY.traffic_keys(&name), encrypt(&name, 7, bytes));
    _ = keys.up.open::<D>(&mut bytes.to_vec());
    let Packet { header, frames } = match keys.up.open::<D>(&mut encrypted) {
        Ok(packet) => packet,
        Err(rejected) => return assert_eq!(rejected, Rejected::Malformed),
    };
    assert_eq!((header.channel, header.number), (name.identity.channel, 7));
    let frames: Vec<_> = frames.collect();
    let mut sealed = seal(&keys.up, &header, &frames);
    let mut copy = sealed.clone();
    let again = keys.up.open::<D>(&mut copy).unwrap();
    assert_eq!((again.header, again.frames.collect()), (header, frames));

    let Identity { client, connection: id, channel } = name.identity;
    let others = [(client + 1, id, channel), (client, connection(1), channel), (client, id, channel ^ 1)];
    let ciphers = others.map(|(client, connection, channel)| {
        KEY.traffic_keys(&SessionName { identity: Identity { client, connection, channel }, ..name }).up
    });
    assert!(ciphers.iter().chain([&keys.down]).all(|other| other.open::<D>(&mut sealed.clone()).is_err()));
    flip(&mut sealed, bytes);
    assert!(keys.up.open::<D>(&mut sealed).is_err());
}

fn check_version(bytes: &[u8]) {
    if let Some(answer) = VersionAnswer::to(bytes) {
        assert!(Prefix::of(bytes).is_none() && bytes.starts_with(&answer.tag));
        assert!(answer.bytes().len() < bytes.len());
        assert_eq!(VersionAnswer::read(&answer.bytes()), Some(answer));
        // Or two egresses could keep answering each other.
        assert_eq!(VersionAnswer::to(&[&answer.bytes()[..], bytes].concat()), None);
    }
    if let Some(answer) = VersionAnswer::read(bytes) {
        assert!(Prefix::of(bytes).is_none() && answer.bytes() == bytes);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_version(bytes);
    check_signed::<Steering>(bytes);
    check_signed::<Supply>(bytes);
    check_encrypted::<Steering>(bytes);
    check_encrypted::<Supply>(bytes);
});
