//! Any bytes, to the parsers of both directions. What parses has one spelling, and no altered packet passes its tag.

#![no_main]

use relaykit_proto::wire::{Down, Header, Key, MAX_PAYLOAD, Packet, Up};

const KEY: Key = Key([7; 16]);
const TAG_LEN: usize = 12;

fn check<H: Header>(bytes: &[u8]) {
    let Some(packet) = Packet::<H>::parse(bytes) else { return };
    assert!(packet.payload.len() <= if packet.header.is_game() { MAX_PAYLOAD } else { 0 });
    let mut sealed = [&packet.header.seal(&KEY, [packet.payload]), packet.payload].concat();
    assert_eq!(sealed[TAG_LEN..], bytes[TAG_LEN..]);
    assert_eq!(packet.is_from(&KEY), sealed == bytes);
    assert!(Packet::<H>::parse(&sealed).unwrap().is_from(&KEY));

    sealed[usize::from(u16::from_be_bytes([bytes[0], bytes[1]])) % bytes.len()] ^= bytes[2].max(1);
    assert!(!Packet::<H>::parse(&sealed).is_some_and(|altered| altered.is_from(&KEY)));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check::<Up>(bytes);
    check::<Down>(bytes);
});
