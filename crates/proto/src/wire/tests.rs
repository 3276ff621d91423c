use super::*;

const SPECIFICATION: &str = include_str!("../../../../docs/native-protocol.md");

fn counting<const N: usize>(from: u8) -> [u8; N] {
    std::array::from_fn(|index| from + index as u8)
}

fn name(version: Version) -> SessionName {
    match version {
        Version::One => SessionName { client: counting(0x10), egress_nonce: counting(0x20) },
        Version::Two => SessionName { egress_nonce: counting(2), ..SessionName::offering(counting(0x10)) },
    }
}

fn keys(version: Version) -> TrafficKeys {
    Key(counting(0)).traffic_keys(&name(version))
}

fn up(number: u32, options: Options) -> Up {
    let state = Steering { epoch: 2, primary: 1, secondary: None, no_path: false };
    Up { number, acks: Acks { latest: 7, bits: 0b101 }, options, state }
}

fn down(number: u32, options: Options) -> Down {
    let state = Supply { holding: false, gap: Gap { start: 1, end: 3 } };
    Down { number, acks: Acks { latest: 9, bits: 0b11 }, options, state }
}

fn id(class: Class, number: u32) -> MessageId {
    MessageId { class, number }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The bytes that follow a line of the specification's test vectors.
fn vector(label: &str) -> Vec<u8> {
    let text = SPECIFICATION.lines().skip_while(|line| !line.contains(label)).nth(1).unwrap();
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

fn seal<D: Direction>(header: &Header<D>, cipher: &Cipher, frames: &[Frame]) -> Vec<u8> {
    let mut bytes = [0; MAX_PACKET];
    let len = cipher.seal(header, frames.iter().copied(), &mut bytes);
    bytes[..len].into()
}

/// Checks the bytes against the specification, reads them back, and tries every cut and every flipped bit.
fn check<D: Direction + PartialEq + std::fmt::Debug>(
    header: Header<D>,
    cipher: &Cipher,
    frames: &[Frame],
) -> usize {
    let bytes = seal(&header, cipher, frames);
    assert!(SPECIFICATION.contains(&hex(&bytes)), "{frames:?} is {}", hex(&bytes));
    let mut copy = bytes.clone();
    let packet = cipher.open::<D>(&mut copy).unwrap();
    assert_eq!((packet.header, &packet.frames.collect::<Vec<_>>()[..]), (header, frames));

    let passes = |bytes: &[u8]| cipher.open::<D>(&mut bytes.to_vec()).is_ok();
    assert!((0..bytes.len()).all(|len| !passes(&bytes[..len])));
    assert!(!passes(&[&bytes[..], &[0]].concat()));
    for bit in 0..8 * bytes.len() {
        let mut altered = bytes.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert!(!passes(&altered), "bit {bit}");
    }
    bytes.len()
}

#[test]
fn every_kind_of_version_1_matches_the_specification_and_survives_no_change() {
    let (keys, cookie, name) = (keys(Version::One), counting(0x30), name(Version::One));
    let (up, down) = (up(9, Options::default()), down(8, Options::default()));
    assert!([keys.up.mac, keys.down.mac].iter().all(|key| SPECIFICATION.contains(&hex(&key.0))));
    assert_eq!(check(up, &keys.up, &[Frame::Message(id(Class::Normal, 5), b"jump")]), UP_OVERHEAD + 4);
    check(up, &keys.up, &[]);
    check(up, &keys.up, &[Frame::Probe(Probe { slot: 1, cookie, name })]);
    assert_eq!(
        check(down, &keys.down, &[Frame::Message(id(Class::Critical, 4), b"goal")]),
        DOWN_OVERHEAD + 4
    );
    check(down, &keys.down, &[Frame::Pong(Pong { probe: 9, cookie })]);
    let challenge =
        Challenge { verdict: Verdict::Restarted, nonce: counting(0x40), cookie, grace_seconds: 30 };
    check(Down::default(), &keys.down, &[Frame::Challenge(challenge)]);
    let query = Query { probe: Probe { slot: 1, cookie, name }, payload: b"hi", padding: 3 };
    check(up, &keys.up, &[Frame::Query(query)]);
    let notice = Notice { probe: 9, finding: Finding::TokenExpired, padding: 0 };
    check(Down::default(), &keys.down, &[Frame::Notice(notice)]);
}

#[test]
fn every_kind_of_version_2_matches_the_specification_and_survives_no_change() {
    let (keys, cookie) = (keys(Version::Two), counting(0x30));
    let encrypting = Key(counting(0)).encrypting_keys(&name(Version::Two));
    assert!(encrypting.iter().all(|key| SPECIFICATION.contains(&hex(&key.0))));
    let (first, state) =
        (SessionName::offering(counting(0x10)), Steering { no_path: true, ..Steering::default() });
    let probe = Frame::Probe(Probe { slot: 0, cookie: [0; 8], name: first });
    check(Up { number: 1, state, ..Up::default() }, &Key(counting(0)).traffic_keys(&first).up, &[probe]);

    let options = Options { joins: true, no_repair: false, large: true, ack_delay_us: 12_000 };
    let jump = Frame::Message(id(Class::Normal, 5), b"jump");
    assert_eq!(check(up(9, options), &keys.up, &[jump]), UP_OVERHEAD + 4);
    check(up(10, options), &keys.up, &[]);
    check(up(11, options), &keys.up, &[Frame::Copy(id(Class::Normal, 4), b"duck"), jump]);
    let piece = Piece { id: id(Class::Normal, 6), total: 5, index: 1, count: 2 };
    check(up(12, options), &keys.up, &[Frame::Piece(piece, b"de")]);
    check(up(13, options), &keys.up, &[Frame::SizeProbe(4)]);
    check(up(15, options), &keys.up, &[Frame::Goodbye(7)]);

    let options = Options { no_repair: true, ..Options::default() };
    let goal = Frame::Message(id(Class::Critical, 4), b"goal");
    assert_eq!(check(down(8, options), &keys.down, &[goal]), DOWN_OVERHEAD + 4);
    check(down(9, options), &keys.down, &[Frame::Pong(Pong { probe: 9, cookie }), Frame::TooLarge(1_472)]);
}

#[test]
fn an_unknown_frame_is_skipped_and_a_malformed_one_spoils_its_packet() {
    let cipher = keys(Version::Two).up;
    let mut bytes = vector("an unknown frame");
    let frames: Vec<_> = cipher.open::<Steering>(&mut bytes).unwrap().frames.collect();
    assert_eq!(frames, [Frame::Message(id(Class::Normal, 5), b"jump")]);

    let (good, piece) = (frames[0], Piece { id: id(Class::Normal, 6), total: 5, index: 1, count: 2 });
    let bad_pieces = [Piece { index: 0, ..piece }, Piece { index: 2, ..piece }, Piece { count: 0, ..piece }];
    let mut bad: Vec<_> = bad_pieces.map(|piece| vec![good, Frame::Piece(piece, b"de")]).into();
    bad.push(vec![good; MAX_FRAMES + 1]);
    for frames in bad {
        let mut bytes = seal(&up(9, Options::default()), &cipher, &frames);
        assert_eq!(cipher.open::<Steering>(&mut bytes).err(), Some(Rejected::Malformed), "{frames:?}");
    }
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
