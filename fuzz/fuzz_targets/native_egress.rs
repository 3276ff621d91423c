//! A hostile egress, which has the key, against the router.

#![no_main]

use arbitrary::Arbitrary;
use relaykit::{Addr, Details, Incoming, Route, Router, RouterConfig};
use relaykit_fuzz::native::{Number, Pause};
use relaykit_proto::wire::*;

const KEY: Key = Key([0; 16]);
const TOKEN: &[u8] = b"token";
const RELAYS: usize = 4;
/// Every input that is kept, a probe for each relay, and room to spare.
const LONGEST_BURST: usize = 400;

#[derive(Arbitrary, Debug)]
struct Script {
    redundant: bool,
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Egress {
        relay: u8,
        number: Number,
        acks: (Number, u64),
        holding: bool,
        gap: [Number; 2],
        body: Body,
    },
    /// An honest answer to this relay's latest probe.
    Answer(u8),
    Send {
        len: u8,
        count: u8,
    },
    Wait(Pause),
    Poll,
    SleepUntilDeadline,
    /// Lists the relays whose bit is clear.
    Update(u8),
    SendFailed(u8),
    NetworkChanged,
    SetKeepalive(u8),
}

#[derive(Arbitrary, Debug)]
enum Body {
    Game { class: u8, message: Number },
    Ack,
    Pong { probe: Number, cookie: u8 },
    Challenge { verdict: u8, nonce: u8, grace_seconds: u16 },
}

struct Match {
    router: Router,
    now_us: u64,
    nonces: Nonces,
    /// The latest packet numbers: the client's, each relay's probe, and ours.
    heard: u32,
    probes: [u32; RELAYS],
    sent: u32,
}

fn addr(relay: usize) -> Addr {
    std::net::SocketAddr::from(([127, 0, 0, 1], 7000 + (relay % RELAYS) as u16)).into()
}

impl Match {
    fn take(&mut self, step: Step) {
        use Verdict::*;
        match step {
            Step::Egress { relay, number, acks, holding, gap, body } => {
                let relay = usize::from(relay) % RELAYS;
                let body = match body {
                    Body::Game { class, message } => DownBody::Game {
                        class: [Class::Normal, Class::Critical, Class::Droppable][usize::from(class % 3)],
                        message: message.given(self.sent),
                    },
                    Body::Ack => DownBody::Ack,
                    Body::Pong { probe, cookie } => {
                        DownBody::Pong(Pong { probe: probe.given(self.probes[relay]), cookie: [cookie; 8] })
                    }
                    Body::Challenge { verdict, nonce, grace_seconds } => DownBody::Challenge(Challenge {
                        verdict: [NotYet, TimedOut, Restarted, Replaced, Overflowed]
                            [usize::from(verdict % 5)],
                        nonce: [nonce; 16],
                        cookie: [0; 8],
                        grace_seconds,
                    }),
                };
                let [start, end] = gap.map(|edge| edge.given(self.sent));
                let acks = Acks { latest: acks.0.given(self.heard), bits: acks.1 };
                self.reply(
                    relay,
                    Down {
                        number: number.given(self.sent + 1),
                        acks,
                        holding,
                        gap: Gap { start, end },
                        body,
                    },
                );
            }
            Step::Answer(relay) => {
                let relay = usize::from(relay) % RELAYS;
                let body = DownBody::Pong(Pong { probe: self.probes[relay], cookie: [0; 8] });
                let acks = Acks { latest: self.probes[relay], bits: 1 };
                self.reply(
                    relay,
                    Down { number: self.sent + 1, acks, holding: false, gap: Gap::default(), body },
                );
            }
            Step::Send { len, count } => (0..=count % 64).for_each(|_| {
                let (payload, mut datagram) = (&[1; 1275][..5 * usize::from(len)], [0; 1500]);
                let route = self.router.outgoing(self.now_us, payload, &mut datagram).unwrap();
                assert!(datagram[..route.length].ends_with(payload));
                self.overhear(route, &datagram);
            }),
            Step::Wait(pause) => self.now_us += pause.micros(),
            Step::Poll => self.poll(),
            Step::SleepUntilDeadline => {
                self.poll();
                if let Some(deadline_us) = self.router.next_deadline(self.now_us).unwrap() {
                    assert!(deadline_us > self.now_us, "a loop that sleeps until the deadline would spin");
                    self.now_us = deadline_us;
                }
            }
            Step::Update(bits) => {
                let listed = (0..RELAYS).filter(|relay| (bits % 15) >> relay & 1 == 0).map(addr);
                let details = Details::new(listed, TOKEN).unwrap().with_session_key(&"A".repeat(22));
                self.router.update(self.now_us, details.unwrap()).unwrap();
            }
            Step::SendFailed(relay) => self.router.send_failed(self.now_us, addr(relay.into())).unwrap(),
            Step::NetworkChanged => self.router.network_changed(self.now_us).unwrap(),
            Step::SetKeepalive(len) => self.router.set_keepalive_payload(&[2; 255][..len.into()]).unwrap(),
        }
    }

    fn reply(&mut self, relay: usize, header: Down) {
        self.sent += 1;
        let payload: &[u8] = if header.is_game() { b"state" } else { b"" };
        let mut datagram = [&header.seal(&KEY.traffic_keys(&self.nonces).down, [payload]), payload].concat();
        let mut receive = || self.router.incoming(self.now_us, addr(relay), &mut datagram).unwrap();
        if let [Incoming::Game(delivery), again] = [receive(), receive()] {
            assert!(header.is_game() && datagram[delivery.range()] == *payload);
            assert!(matches!(again, Incoming::Consumed));
        }
    }

    fn poll(&mut self) {
        let mut datagram = [0; 1500];
        let runs_dry = (0..LONGEST_BURST).any(|_| {
            let route = self.router.poll_transmit(self.now_us, &mut datagram).unwrap();
            route.map(|route| self.overhear(route, &datagram)).is_none()
        });
        assert!(runs_dry && (0..=256).any(|_| self.router.poll_event(self.now_us).unwrap().is_none()));
        let mut measured = self.router.endpoints().unwrap().into_iter().filter_map(|relay| relay.quality);
        assert!(measured.all(|quality| (0.0..=1.0).contains(&quality.loss)));
    }

    fn overhear(&mut self, route: Route, datagram: &[u8]) {
        let header = Packet::<Up>::parse(&datagram[TOKEN.len()..route.length]).unwrap().header;
        assert!(!matches!(route.to(), [first, second] if first == second));
        self.heard = header.number;
        if let UpBody::Probe(probe) = header.body {
            let relay = (0..RELAYS).find(|&relay| route.to() == [addr(relay)]).unwrap();
            (self.nonces, self.probes[relay]) = (probe.nonces, header.number);
        }
    }
}

libfuzzer_sys::fuzz_target!(|script: Script| {
    let mut config = RouterConfig::default();
    config.redundant = script.redundant;
    let router = Router::new(config).unwrap();
    let mut game =
        Match { router, now_us: 0, nonces: Nonces::default(), heard: 0, probes: [0; RELAYS], sent: 0 };
    [Step::Update(0), Step::Poll].into_iter().chain(script.steps).for_each(|step| game.take(step));
    game.poll();
});
