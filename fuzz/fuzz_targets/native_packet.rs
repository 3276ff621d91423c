//! Any bytes, to the parsers of both versions and directions. What parses is sealed and opened again unchanged, and no
//! altered packet passes its tag.

#![no_main]

use std::fmt::Debug;

use relaykit_fuzz::native::{KEY, Sealer, seal};
use relaykit_proto::wire::*;

fn round_trip<D: Direction + PartialEq + Debug>(cipher: &Cipher, packet: Packet<D>, noise: &[u8]) {
    let frames: Vec<_> = packet.frames.collect();
    let mut sealed = seal(cipher, &packet.header, &frames);
    let mut copy = sealed.clone();
    let again = cipher.open::<D>(&mut copy).unwrap();
    assert_eq!((again.header, again.frames.collect()), (packet.header, frames));

    let at = usize::from(u16::from_be_bytes([noise[0], noise[1]])) % sealed.len();
    sealed[at] ^= noise[2].max(1);
    assert!(cipher.open::<D>(&mut sealed).is_err());
}

fn check<D: Direction + PartialEq + Debug>(bytes: &[u8]) {
    let nonces = Nonces { egress: [2; 16], ..Nonces::offering([1; 16]) };
    let (old, new) = (KEY.traffic_keys(&Nonces::default()).up, KEY.traffic_keys(&nonces).up);
    assert!(new.open::<D>(&mut bytes.to_vec()).is_err());
    if let Some(packet) = Packet::<D>::peek(bytes) {
        // Version 1 has one spelling.
        assert_eq!(seal(&old, &packet.header, &packet.frames.clone().collect::<Vec<_>>())[12..], bytes[12..]);
        round_trip(&old, packet, bytes);
    }
    // A peer with the key can put any bytes under a good tag.
    if let Ok(packet) = new.open::<D>(&mut Sealer::new(&nonces, "up").encrypt(7, bytes)) {
        round_trip(&new, packet, bytes);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check::<Steering>(bytes);
    check::<Supply>(bytes);
});
