use super::*;

const SPECIFICATION: &str = include_str!("../../../../docs/native-protocol.md");

fn counting<const N: usize>(from: u8) -> [u8; N] {
    std::array::from_fn(|index| from + index as u8)
}

fn nonces() -> Nonces {
    Nonces { client: counting(0x10), egress: counting(0x20) }
}

fn keys() -> TrafficKeys {
    Key(counting(0)).traffic_keys(&nonces())
}

fn up(body: UpBody) -> Up {
    let steering = Steering { epoch: 2, primary: 1, secondary: None, no_path: false };
    Up { number: 9, acks: Acks { latest: 7, bits: 0b101 }, steering, body }
}

fn down(body: DownBody) -> Down {
    Down {
        number: 8,
        acks: Acks { latest: 9, bits: 0b11 },
        holding: false,
        gap: Gap { start: 1, end: 3 },
        body,
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Checks the bytes against the specification, reads them back, and tries every cut and every flipped bit.
fn check<H: Header + PartialEq + std::fmt::Debug>(header: H, key: &Key, payload: &[u8]) -> usize {
    let bytes = [&header.seal(key, [payload]), payload].concat();
    assert!(SPECIFICATION.contains(&hex(&bytes)), "{header:?} is {}", hex(&bytes));
    let packet = Packet::<H>::parse(&bytes).unwrap();
    assert_eq!((&packet.header, packet.payload, packet.is_from(key)), (&header, payload, true));

    let passes = |bytes: &[u8]| Packet::<H>::parse(bytes).is_some_and(|packet| packet.is_from(key));
    assert!((0..bytes.len()).all(|len| !passes(&bytes[..len])));
    assert!(!passes(&[&bytes[..], &[0]].concat()));
    for bit in 0..8 * bytes.len() {
        let mut altered = bytes.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert!(!passes(&altered), "bit {bit}");
    }
    bytes.len() - payload.len()
}

#[test]
fn every_kind_matches_the_specification_and_survives_no_change() {
    let (keys, cookie) = (keys(), counting(0x30));
    assert!([keys.up, keys.down].iter().all(|key| SPECIFICATION.contains(&hex(&key.0))));
    assert_eq!(check(up(UpBody::Game { message: 5 }), &keys.up, b"jump"), UP_OVERHEAD);
    check(up(UpBody::Ack), &keys.up, b"");
    check(up(UpBody::Probe(Probe { slot: 1, cookie, nonces: nonces() })), &keys.up, b"");
    let game = DownBody::Game { class: Class::Critical, message: 4 };
    assert_eq!(check(down(game), &keys.down, b"goal"), DOWN_OVERHEAD);
    check(down(DownBody::Pong(Pong { probe: 9, cookie })), &keys.down, b"");
    let challenge =
        Challenge { verdict: Verdict::Restarted, nonce: counting(0x40), cookie, grace_seconds: 30 };
    let blank = Down {
        number: 0,
        acks: Acks::default(),
        gap: Gap::default(),
        ..down(DownBody::Challenge(challenge))
    };
    check(blank, &keys.down, b"");
}

#[test]
fn acknowledgements_cover_the_last_64_numbers() {
    let mut acks = Acks::default();
    [1, 3, 2, 66, 10].into_iter().for_each(|number| acks.insert(number));
    assert_eq!((0..100).filter(|&number| acks.contains(number)).collect::<Vec<_>>(), [3, 10, 66]);
    acks.insert(u32::MAX);
    acks.insert(1);
    assert_eq!(acks, Acks { latest: u32::MAX, bits: 1 });
}
