//! The edge in virtual time.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use relaykit_keys::fixtures::{addr, at, keys};
use relaykit_keys::{EdgeId, SessionId};
use relaykit_proto::wire::{Challenge, Down, Finding, Key, Notice, Probe, Rates, SessionName, Up, Verdict};

use super::*;

impl Outbox for Vec<(SocketAddr, Vec<u8>)> {
    fn for_egress(&mut self, egress: SocketAddr, len: usize) -> Result<&mut [u8], Reason> {
        self.insert(0, (egress, vec![0; len]));
        Ok(&mut self[0].1)
    }

    fn reply(&mut self, flow: Flow, len: usize) -> Result<&mut [u8], Reason> {
        self.for_egress(flow.remote, len)
    }
}

const EGRESS: &str = "10.0.0.3:7100";

#[derive(Clone, Copy)]
struct Token(Claims, [u8; token::LEN]);

fn token(mode: Mode, player: &str) -> Token {
    sealed(Claims::new(mode, player, addr("10.0.0.5:7777"), 0, u32::MAX))
}

fn sealed(claims: Claims) -> Token {
    Token(claims, claims.seal(&keys()))
}

fn source(number: u32) -> SocketAddr {
    (Ipv4Addr::from_bits(0x7f01_0000 + number), 5000).into()
}

fn flow(remote: SocketAddr) -> Flow {
    Flow { remote, local: addr("127.0.0.1:7000") }
}

fn signed(frame: Frame) -> Vec<u8> {
    let mut bytes = [0; 100];
    let len = match frame {
        Frame::Probe(_) => Key([0; 16]).sign(&Up::default(), frame, &mut bytes),
        _ => Key([0; 16]).sign(&Down::default(), frame, &mut bytes),
    };
    bytes[..len].to_vec()
}

/// What the egress sends to an address that has only copied a token.
fn refusals() -> [Vec<u8>; 3] {
    let challenge = Challenge {
        verdict: Verdict::NotYet,
        nonce: [0; 16],
        cookie: [0; 8],
        grace_seconds: 0,
        rates: Rates::default(),
    };
    let notice = Notice { probe: 1, finding: Finding::Full, shares_address: false, padding: 0 };
    let other_version = VersionAnswer::to(&[0; 75]).unwrap().bytes().into();
    [signed(Frame::Challenge(challenge)), signed(Frame::Notice(notice)), other_version]
}

struct World {
    edge: Edge,
    keys: Keys,
    config: Config,
    millis: u64,
    senders: (Sender, Sender),
    outbox: Vec<(SocketAddr, Vec<u8>)>,
    changes: Vec<Change>,
    lane: HashSet<SocketAddr>,
}

impl World {
    fn new() -> Self {
        let (config, outbox, changes, lane) = Default::default();
        let senders = (Sender::new(Way::ToEgress), Sender::new(Way::ToEdge));
        Self { edge: Edge::default(), keys: keys(), config, millis: 1, senders, outbox, changes, lane }
    }

    /// Returns the edge id that a reply has to carry.
    fn send(
        &mut self,
        from: SocketAddr,
        Token(claims, token): Token,
        payload: &[u8],
    ) -> Result<EdgeId, Reason> {
        let (now, egresses) = (at(self.millis), HashMap::from_iter([(0, addr(EGRESS))]));
        let (known, datagram) = ((&self.keys, &self.config, &egresses), [&token, payload].concat());
        let queues = (&mut self.senders.0, &mut self.changes);
        let outcome =
            self.edge.upstream(now, known, (flow(from), &claims, &datagram), queues, &mut self.outbox);
        self.tell_lane();
        outcome?;
        let (to, mut packet) = self.outbox.pop().unwrap();
        let (path, carried) = Receiver::new(Way::ToEgress).open(&self.keys, now, &mut packet).unwrap();
        assert_eq!((to, path.client, carried), (addr(EGRESS), flow(from), &datagram[..]));
        Ok(path.edge)
    }

    fn reply(&mut self, to: SocketAddr, edge: EdgeId, payload: &[u8]) -> Result<(), Reason> {
        let (now, mut packet) = (at(self.millis), vec![0; link::OVERHEAD + payload.len()]);
        self.senders.1.seal(&self.keys, now, &ReturnPath { edge, client: flow(to) }, payload, &mut packet);
        self.edge.downstream(now, &self.keys, &mut packet, &mut self.outbox)?;
        assert_eq!(self.outbox.pop(), Some((to, payload.to_vec())));
        Ok(())
    }

    /// Sends a packet, and if it passes, the replies. Returns 1 if it did.
    fn exchange(&mut self, from: SocketAddr, token: Token, bytes: usize, replies: &[Vec<u8>]) -> usize {
        let Ok(edge) = self.send(from, token, &vec![0; bytes]) else { return 0 };
        replies.iter().for_each(|reply| self.reply(from, edge, reply).unwrap());
        1
    }

    fn tell_lane(&mut self) {
        for change in self.changes.drain(..) {
            match change {
                Change::Enter(source, _) => self.lane.insert(source),
                Change::Leave(source, _) => self.lane.remove(&source),
            };
        }
    }

    /// Has `send` try so many times in each millisecond, and returns how many passed in each second.
    fn play<const SECONDS: usize>(
        &mut self,
        tries: u32,
        mut send: impl FnMut(&mut Self, u32) -> usize,
    ) -> [usize; SECONDS] {
        std::array::from_fn(|second| {
            let numbers = second as u32 * 1_000 * tries..(second as u32 + 1) * 1_000 * tries;
            let step = |number: u32| {
                self.millis += u64::from(number.is_multiple_of(tries));
                send(self, number)
            };
            numbers.map(step).sum()
        })
    }
}

fn game() -> [Vec<u8>; 1] {
    [b"snapshot".to_vec()]
}

#[test]
fn a_packet_goes_to_its_token_s_egress_and_the_reply_works_at_this_edge_alone() {
    let (mut world, ann) = (World::new(), token(Mode::Plain, "ann"));
    let lost = Token(Claims { egress: 4, ..ann.0 }, ann.1);
    assert_eq!((world.send(source(1), lost, b""), world.lane.len()), (Err(Reason::WrongEgress), 0));
    let edge = world.send(source(1), ann, b"ping").unwrap();
    assert_eq!(world.reply(source(1), edge.map(|byte| !byte), b"pong"), Err(Reason::LinkReplayed));
    // The reply needs nothing that the edge has noted.
    world.edge.sources = Sources::default();
    assert_eq!(world.reply(source(1), edge, b"pong"), Ok(()));
}

#[test]
fn an_address_that_shows_a_plain_token_for_another_server_gets_no_more_of_the_last_one_s_replies() {
    for (mode, next_player) in [(Mode::Plain, "ann"), (Mode::Native, "ann"), (Mode::Plain, "ann, match 2")] {
        let (mut world, last) = (World::new(), token(mode, "ann"));
        let next = sealed(Claims::plain(next_player, addr("10.0.0.6:7777"), 0, u32::MAX));
        let ids = [last, next].map(|token| world.send(source(1), token, b"join").unwrap());
        let replies = |world: &mut World| ids.map(|id| world.reply(source(1), id, b"state"));
        assert_eq!(replies(&mut world), [Err(Reason::NextMatch), Ok(())]);
        assert_eq!(world.reply(source(2), ids[0], b"state"), Ok(()));
        world.send(source(1), last, b"back").unwrap();
        assert_eq!(replies(&mut world)[0], Ok(()));
    }
}

#[test]
fn of_expired_tokens_only_a_few_native_probes_pass_and_only_for_five_minutes() {
    let mut world = World::new();
    let probe = signed(Frame::Probe(Probe { slot: 0, cookie: [0; 8], name: SessionName::default() }));
    let mut passed = |mode, players: u32, packet: &[u8], seconds: u64| {
        world.millis = seconds * 1_000;
        let send = |player: &u32| {
            let Token(claims, token) = token(mode, &player.to_string());
            let outcome =
                world.send(source(1), Token(Claims { expiry: 1_800_000_000, ..claims }, token), packet);
            assert!(matches!(outcome, Ok(_) | Err(Reason::TokenExpired)) && world.lane.is_empty());
            outcome.is_ok()
        };
        (0..players).cycle().take(1_000).filter(send).count()
    };
    assert_eq!(passed(Mode::Plain, 1, &probe, 0) + passed(Mode::Native, 1, &[2; 75], 0), 0);
    assert_eq!([0, 1].map(|seconds| passed(Mode::Native, 1, &probe, seconds)), [8, 4]);
    assert_eq!([299, 310].map(|seconds| passed(Mode::Native, 1_000, &probe, seconds)), [200, 0]);
}

#[test]
fn a_token_that_draws_only_refusals_has_one_cap_and_four_places_however_many_addresses_show_it() {
    for (mode, addresses, expected) in [
        (Mode::Plain, 1, [2_498, 2_000]),
        (Mode::Plain, u32::MAX, [2_498, 2_000]),
        (Mode::Native, 1, [199, 100]),
        (Mode::Native, 5, [995, 500]),
        (Mode::Native, u32::MAX, [203, 104]),
    ] {
        let (mut world, ann, refusals) = (World::new(), token(mode, "ann"), refusals());
        let passed = world.play(10, |world, number| {
            assert!(world.lane.len() <= 4);
            world.exchange(source(number % addresses), ann, 75, &refusals)
        });
        assert_eq!(passed, expected, "{mode:?} from {addresses} addresses");
    }
}

#[test]
fn replies_let_a_download_s_acknowledgements_through_up_to_a_ceiling() {
    for mode in [Mode::Plain, Mode::Native] {
        let (mut world, ann) = (World::new(), token(mode, "ann"));
        assert_eq!(world.play(8, |world, _| world.exchange(source(1), ann, 100, &game())), [8_000; 2]);
        let [_, ceiling] = world.play(20, |world, _| world.exchange(source(1), ann, 10, &game()));
        assert_eq!(ceiling, 10_000);
    }
}

#[test]
fn large_packets_meet_the_cap_on_bytes_unless_it_is_off() {
    let (mut world, ann) = (World::new(), token(Mode::Plain, "ann"));
    assert_eq!((0..200).map(|_| world.exchange(source(1), ann, 1_000, &game())).sum::<usize>(), 76);
    assert_eq!(world.play(5, |world, _| world.exchange(source(1), ann, 1_000, &game())), [1_000; 2]);
    world.config.player.upstream_bytes_per_second.0 = 0;
    world.millis += 1;
    assert_eq!(world.play(5, |world, _| world.exchange(source(1), ann, 1_000, &game())), [5_000]);
}

#[test]
fn a_copied_native_token_takes_neither_its_owner_s_share_nor_its_place() {
    for addresses in [1, 3, u32::MAX] {
        let (mut world, ann, refusals) = (World::new(), token(Mode::Native, "ann"), refusals());
        let thief = |number| source(1 + number % addresses);
        // With few addresses it may even come first.
        let _: [_; 2] = world.play(u32::from(addresses < 4) * 10, |world, number| {
            world.exchange(thief(number), ann, 1_000, &refusals)
        });
        let owner = world.play(10, |world, number| {
            // The owner stands still for a while, as when a level loads.
            let sends = number.is_multiple_of(10) && !(10_000..60_000).contains(&number);
            let passed = if sends { world.exchange(source(0), ann, 200, &game()) } else { 0 };
            world.exchange(thief(number), ann, 1_000, &refusals);
            assert!(world.lane.contains(&source(0)));
            passed
        });
        assert_eq!(owner, [1_000, 0, 0, 0, 0, 0, 1_000]);
    }
}

#[test]
fn replies_to_a_thief_s_own_session_prove_nothing_for_the_copied_token() {
    let (mut world, ann) = (World::new(), token(Mode::Native, "ann"));
    let row = |token: &Token| world.edge.sources.row(token.0.session);
    let own =
        (0..).map(|name| token(Mode::Plain, &name.to_string())).find(|own| row(own) != row(&ann)).unwrap();
    let [_, stolen] = world.play(1, |world, _| {
        world.exchange(source(1), own, 10, &game());
        world.exchange(source(1), ann, 10, &[])
    });
    assert_eq!(stolen, 100);
}

#[test]
fn a_player_who_keeps_moving_always_has_the_whole_cap() {
    let (mut world, ann) = (World::new(), token(Mode::Native, "ann"));
    let passed = world.play(1, |world, number| world.exchange(source(number / 500), ann, 200, &game()));
    assert_eq!((passed, world.lane), ([1_000; 5], (6..10).map(source).collect()));
}

#[test]
fn the_lane_hears_of_a_fresh_token_at_once_and_otherwise_seldom() {
    let (sources, tokens) =
        (Sources::default(), [1, 2].map(|expiry| sealed(Claims { expiry, ..token(Mode::Plain, "ann").0 })));
    let told = |millis, Token(claims, token): Token| {
        let (mut changes, now) = (Vec::new(), Duration::from_millis(millis));
        sources.heard(now, (source(1), &claims, &token), &mut changes, |_| Ok(())).unwrap();
        changes == [Change::Enter(source(1), token::mark(&token))]
    };
    let story = [(0, 0), (9_000, 0), (9_001, 1), (9_002, 0), (19_000, 1), (19_001, 1)];
    assert_eq!(
        story.map(|(millis, index)| told(millis, tokens[index])),
        [true, false, true, false, false, true]
    );
}

#[test]
fn the_table_refuses_only_newcomers_when_it_is_full_and_empties_after_a_minute() {
    let (sources, Token(claims, token), changes) =
        (Sources::default(), token(Mode::Plain, "ann"), &mut Vec::new());
    let send = |seconds, number: usize, changes: &mut _| {
        let id = SessionId { player: PlayerHash((number as u64).to_be_bytes()), ..claims.session };
        sources.heard(
            Duration::from_secs(seconds),
            (source(number as u32), &Claims { session: id, ..claims }, &token),
            changes,
            |_| Ok(()),
        )
    };
    assert!((0..MAX_SESSIONS).all(|number| send(0, number, changes).is_ok()));
    assert_eq!((send(1, MAX_SESSIONS, changes), send(1, 0, changes)), (Err(Reason::EdgeFull), Ok(())));
    changes.clear();
    sources.sweep(Duration::from_secs(60), changes);
    assert_eq!(changes.iter().filter(|change| matches!(change, Change::Leave(..))).count(), MAX_SESSIONS - 1);
    assert_eq!(send(60, MAX_SESSIONS, changes), Ok(()));
}
