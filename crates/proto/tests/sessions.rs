//! A client and a server, joined by three relays in virtual time. The gateway's tests play longer stories, with the
//! router, tokens and limits around these two.

use std::collections::BTreeMap;
use std::convert::Infallible;

use relaykit_proto::client::{Arrival, Client, Event, Sent};
use relaykit_proto::server::{Acceptor, Attempt, Limits, Session};
use relaykit_proto::wire::{Class, Key, Packet, Up, Verdict};

const MS: u64 = 1_000;
const KEY: Key = Key([7; 16]);
const RELAYS: [usize; 3] = [0, 1, 2];

struct Network {
    now_us: u64,
    /// Of each relay.
    loss: [f64; 3],
    /// By time of arrival: whether it goes up, its relay and its bytes.
    flying: BTreeMap<(u64, u64), (bool, usize, Vec<u8>)>,
    random: fastrand::Rng,
}

impl Network {
    fn send(&mut self, is_up: bool, relay: usize, datagram: Vec<u8>) {
        if self.random.f64() >= self.loss[relay] {
            let arrival = (self.now_us + self.random.u64(20 * MS..22 * MS), self.random.u64(..));
            self.flying.insert(arrival, (is_up, relay, datagram));
        }
    }

    fn send_up(&mut self, sent: Sent, datagram: &[u8]) {
        sent.by.into_iter().chain(sent.copy_by).for_each(|relay| self.send(true, relay, datagram.into()));
    }

    fn down(&mut self) -> impl FnMut(&usize, &[u8], &[u8]) {
        |&relay, header, payload| self.send(false, relay, [header, payload].concat())
    }
}

/// The game's packets in one direction. Each holds its number.
#[derive(Default)]
struct Stream {
    sent: u32,
    arrived: Vec<u32>,
}

impl Stream {
    fn next(&mut self) -> [u8; 4] {
        self.sent += 1;
        self.sent.to_be_bytes()
    }

    fn arrive(&mut self, payload: &[u8]) {
        let number = u32::from_be_bytes(payload.try_into().unwrap());
        assert!(!self.arrived.contains(&number), "packet {number} arrived twice");
        self.arrived.push(number);
    }

    fn lost(&self) -> u32 {
        self.sent - self.arrived.len() as u32
    }
}

struct Match {
    network: Network,
    client: Client<usize>,
    acceptor: Acceptor,
    session: Option<Session<usize>>,
    limits: Limits,
    class: Class,
    inputs: Stream,
    replies: Stream,
    events: Vec<Event>,
}

impl Match {
    /// Both sides have sent 50 packets a second for two seconds.
    fn started(seed: u64) -> Self {
        let mut client = Client::new(0, KEY, [seed as u8; 16], false);
        client.update(0, KEY, &RELAYS);
        let random = fastrand::Rng::with_seed(seed);
        let network = Network { now_us: 0, loss: [0.0; 3], flying: BTreeMap::new(), random };
        let (acceptor, limits, class) = (Acceptor::new([1; 16]), Limits::DEFAULT, Class::Normal);
        let (inputs, replies, events) = Default::default();
        let mut game =
            Self { network, client, acceptor, session: None, limits, class, inputs, replies, events };
        game.play(2_000 + seed);
        game
    }

    fn play(&mut self, millis: u64) {
        (0..millis).for_each(|_| self.step(true));
    }

    fn finish(&mut self) {
        (0..2_000).for_each(|_| self.step(false));
    }

    fn outage(&mut self, millis: u64) {
        self.network.loss = [1.0; 3];
        self.play(millis);
        self.network.loss = [0.0; 3];
        self.play(10_000);
        self.finish();
    }

    fn step(&mut self, is_playing: bool) {
        self.network.now_us += MS;
        let now_us = self.network.now_us;
        while let Some(first) = self.network.flying.first_entry().filter(|first| first.key().0 <= now_us) {
            let (is_up, relay, datagram) = first.remove();
            if is_up {
                self.reach_server(relay, &datagram);
            } else if let Some(Arrival::Game(range)) = self.client.receive(now_us, Some(relay), &datagram) {
                self.replies.arrive(&datagram[range]);
            }
        }
        if is_playing && now_us.is_multiple_of(20 * MS) {
            let input = self.inputs.next();
            let datagram = [&self.client.header([&input[..]])[..], &input].concat();
            self.network.send_up(self.client.send(now_us, [&input[..]].into_iter()), &datagram);
            if let Some(session) = &mut self.session {
                session.downstream(
                    now_us,
                    &self.limits,
                    (self.class, &self.replies.next()),
                    &mut self.network.down(),
                );
            }
        }
        let join = |header: &[u8], parts: &[&[u8]]| Ok::<_, Infallible>([header, &parts.concat()].concat());
        while let Ok(Some(own)) = self.client.poll_transmit(now_us, usize::MAX, join) {
            self.network.send_up(own.sent, &own.written);
        }
        self.client.handle_timeout(now_us);
        self.events.extend(std::iter::from_fn(|| self.client.poll_event()));
        self.session.take_if(|session| session.has_expired(now_us, &self.limits));
        self.session
            .iter_mut()
            .for_each(|session| _ = session.tick(now_us, usize::MAX, &mut self.network.down()));
    }

    fn reach_server(&mut self, path: usize, datagram: &[u8]) {
        let (now_us, packet) = (self.network.now_us, Packet::<Up>::parse(datagram).unwrap());
        let transmit = &mut self.network.down();
        if !self.session.as_ref().is_some_and(|session| session.owns(&packet.header)) {
            let attempt = Attempt { packet: &packet, path, id: b"player", holder: self.session.as_ref() };
            let Ok(Some(opened)) = self.acceptor.answer(now_us, &self.limits, attempt, || KEY, transmit)
            else {
                return;
            };
            self.session = Some(opened);
        }
        if let Ok(Some(payload)) = self.session.as_mut().unwrap().upstream(now_us, path, &packet, transmit) {
            self.inputs.arrive(payload);
        }
    }
}

#[test]
fn neither_the_handshake_nor_a_dead_relay_loses_a_packet() {
    for seed in 0..20 {
        let mut game = Match::started(seed);
        let dead = game.client.primary();
        game.network.loss[dead] = 1.0;
        game.play(3_000);
        game.finish();
        assert_eq!(
            (game.inputs.lost(), game.replies.lost(), &game.events[..]),
            (0, 0, &[][..]),
            "seed {seed}"
        );
        assert!(game.client.primary() != dead && game.client.relays()[dead].is_down, "seed {seed}");
    }
}

#[test]
fn a_working_path_loses_any_packet_but_a_critical_one() {
    for class in [Class::Normal, Class::Critical] {
        let mut game = Match::started(1);
        (game.class, game.network.loss) = (class, [0.03; 3]);
        game.play(10_000);
        game.finish();
        assert!(game.inputs.lost() > 5, "{}", game.inputs.lost());
        assert_eq!(game.replies.lost() == 0, class == Class::Critical);
    }
}

#[test]
fn an_outage_is_replayed_in_order_and_what_the_ring_overwrote_is_counted() {
    for (ring_packets, overwrites) in [(1_024, false), (100, true)] {
        let mut game = Match::started(1);
        game.limits.ring_packets = ring_packets;
        game.outage(15_000);
        assert_eq!(game.events, [Event::Disconnected, Event::Resumed { missed: game.replies.lost() }]);
        assert!(game.replies.arrived.is_sorted());
        assert_eq!((game.replies.lost() > 0, game.acceptor.memory.used()), (overwrites, 0));
    }
}

#[test]
fn each_end_of_a_session_has_its_verdict_and_the_next_session_plays() {
    let ends: [(_, fn(&mut Match)); 3] = [
        (Verdict::TimedOut, |game| game.outage(41_000)),
        (Verdict::Restarted, |game| (game.acceptor, game.session) = (Acceptor::new([2; 16]), None)),
        (Verdict::Overflowed, |game| game.session.as_mut().unwrap().overflow()),
    ];
    for (verdict, end) in ends {
        let mut game = Match::started(1);
        end(&mut game);
        game.play(2_000);
        game.finish();
        assert_eq!(game.events.last(), Some(&Event::Closed(verdict)));
        assert!(
            [game.inputs, game.replies].iter().all(|it| it.arrived.last() == Some(&it.sent)),
            "{verdict:?}"
        );
    }
}
