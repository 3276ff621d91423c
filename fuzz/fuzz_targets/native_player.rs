//! A hostile player, who has the key, against the egress's session.

#![no_main]

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use arbitrary::Arbitrary;
use relaykit_fuzz::native::{Number, Pause};
use relaykit_proto::server::{Acceptor, Attempt, Limits, Session};
use relaykit_proto::wire::*;

const KEY: Key = Key([7; 16]);
/// More than a stored packet costs besides its bytes.
const BOOKKEEPING: usize = 128;

#[derive(Arbitrary, Debug)]
struct Script {
    limits: [u8; 4],
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Player { path: u8, number: Number, acks: (Number, u64), steering: ([u8; 3], bool), body: Body },
    Server { class: u8, len: u8, count: u8 },
    Tick { after: Pause, allowance: u8 },
}

#[derive(Arbitrary, Debug)]
enum Body {
    Game(Number),
    Ack,
    Probe { slot: u8, has_cookie: bool },
    NewSession(u8),
}

/// A probe for slot 0 by path 0.
const HANDSHAKE: Step = Step::Player {
    path: 0,
    number: Number::Honest,
    acks: (Number::Honest, 1),
    steering: ([0, 0, 255], false),
    body: Body::Probe { slot: 0, has_cookie: true },
};

libfuzzer_sys::fuzz_target!(|script: Script| {
    let [packets, bytes, critical, memory] = script.limits.map(|limit| 1 + usize::from(limit));
    let limits = Limits {
        ring_packets: packets,
        ring_bytes: MAX_PAYLOAD * bytes,
        critical_packets: critical,
        memory_bytes: 2048 * memory,
        ..Limits::DEFAULT
    };
    let most_bytes = 2 * (limits.ring_bytes + packets * BOOKKEEPING + critical * (MAX_PAYLOAD + BOOKKEEPING));
    let (acceptor, mut session) = (Acceptor::new([1; 16]), None::<Session<u8>>);
    let (nonces, cookies, heard) = (Cell::new(Nonces::default()), RefCell::new([[0; 8]; 4]), Cell::new(0));
    let transmit = &mut |path: &u8, header: &[u8], payload: &[u8]| {
        let Down { number, body, .. } = Packet::<Down>::parse(header).unwrap().header;
        assert!(payload.len() <= MAX_PAYLOAD);
        heard.set(number);
        match body {
            DownBody::Challenge(Challenge { nonce, cookie, .. }) => {
                nonces.set(Nonces { egress: nonce, ..nonces.get() });
                cookies.borrow_mut()[usize::from(*path)] = cookie;
            }
            DownBody::Pong(Pong { cookie, .. }) => cookies.borrow_mut()[usize::from(*path)] = cookie,
            _ => {}
        }
    };

    let (mut now_us, mut sent, mut delivered) = (1, 0, HashSet::new());
    for step in [HANDSHAKE; 3].into_iter().chain(script.steps) {
        match (step, &mut session) {
            (Step::Player { path, number, acks, steering: ([epoch, first, second], no_path), body }, _) => {
                let (path, slot) = (path % 4, |byte: u8| byte % Steering::SLOTS as u8);
                let cookie = cookies.borrow()[usize::from(path)];
                let probe = |slot, cookie| UpBody::Probe(Probe { slot, cookie, nonces: nonces.get() });
                sent += 1;
                let body = match body {
                    Body::Game(message) => UpBody::Game { message: message.given(sent) },
                    Body::Ack => UpBody::Ack,
                    Body::Probe { slot: byte, has_cookie } => {
                        probe(slot(byte), if has_cookie { cookie } else { [0; 8] })
                    }
                    Body::NewSession(nonce) => {
                        nonces.set(Nonces { client: [nonce; 16], egress: [0; 16] });
                        probe(0, cookie)
                    }
                };
                let steering = Steering {
                    epoch,
                    primary: slot(first),
                    secondary: (second < 128).then(|| slot(second)),
                    no_path,
                };
                let acks = Acks { latest: acks.0.given(heard.get()), bits: acks.1 };
                let header = Up { number: number.given(sent), acks, steering, body };
                let sealed = header.seal(&KEY.traffic_keys(&nonces.get()).up, []);
                let packet = Packet::<Up>::parse(&sealed).unwrap();
                if !session.as_ref().is_some_and(|session| session.owns(&header)) {
                    let attempt = Attempt { packet: &packet, path, id: b"id", holder: session.as_ref() };
                    let Ok(Some(opened)) = acceptor.answer(now_us, &limits, attempt, || KEY, transmit) else {
                        continue;
                    };
                    (session, delivered) = (Some(opened), HashSet::new());
                }
                if let Ok(Some(_)) = session.as_mut().unwrap().upstream(now_us, path, &packet, transmit) {
                    assert!(matches!(body, UpBody::Game { message } if delivered.insert(message)));
                }
            }
            (Step::Server { class, len, count }, Some(session)) => {
                let class = [Class::Normal, Class::Critical, Class::Droppable][usize::from(class % 3)];
                let payload = &[0; MAX_PAYLOAD][..usize::from(len).pow(2) / 16];
                (0..=count % 32)
                    .for_each(|_| _ = session.downstream(now_us, &limits, (class, payload), transmit));
            }
            (Step::Tick { after, allowance }, Some(session)) => {
                now_us += after.micros();
                assert!(session.tick(now_us, allowance.into(), transmit) <= allowance.into());
            }
            (_, None) => panic!("the handshake failed"),
        }
        assert!(acceptor.memory.used() <= limits.memory_bytes.min(most_bytes));
    }
    drop(session);
    assert_eq!(acceptor.memory.used(), 0);
});
