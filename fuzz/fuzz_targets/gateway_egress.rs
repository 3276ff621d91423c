//! A whole egress, whose sockets only record. Two players open plain and native connections to two servers, while
//! their packets are repeated and altered, and the egress restarts.

#![no_main]

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::sync::{Arc, LazyLock, Mutex};

use arbitrary::Arbitrary;
use relaykit_common::clock::Now;
use relaykit_fuzz::native::*;
use relaykit_gateway::config::Config;
use relaykit_gateway::egress::{
    Egress, GOODBYE, Handle, KEEPALIVE, Outbox, Path, QUESTION, RECORD_LEN, Upstream,
};
use relaykit_gateway::tally::Tally;
use relaykit_keys::fixtures::at;
use relaykit_keys::{Claims, Flow, Mode, token};
use relaykit_proto::wire::*;

const PATHS: u8 = 4;

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::parse("version = 1").unwrap());

#[derive(Arbitrary, Debug)]
enum Step {
    /// A new session, and so many probes. The third acknowledges a pong, so the server's packets flow.
    Connect {
        seat: Seat,
        client: bool,
        connection: u8,
        channel: u8,
        path: u8,
        probes: u8,
    },
    Probe {
        peer: u8,
        path: u8,
        has_cookie: bool,
    },
    Send {
        peer: u8,
        path: u8,
        primary: u8,
        options: u8,
        cargo: Vec<Cargo>,
    },
    /// A recorded packet, from any address, whole or not, and with a token that may have expired.
    Replay {
        packet: u8,
        path: u8,
        flip: Option<(u8, u8)>,
        has_expired: bool,
    },
    Plain {
        seat: Seat,
        path: u8,
        payload: Plain,
    },
    Server {
        port: u8,
        len: Len,
    },
    Refuse {
        port: u8,
    },
    Wait(Pause),
    Restart,
}

#[derive(Arbitrary, Debug)]
enum Plain {
    Game(Len),
    Keepalive,
    Question(u8),
    Goodbye(u8),
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Seat {
    player: bool,
    server: bool,
}

impl Seat {
    fn claims(self, mode: Mode) -> Claims {
        let server = ([127, 0, 1, self.server.into()], 7777).into();
        Claims::new(mode, if self.player { "b" } else { "a" }, server, 0, u32::MAX)
    }
}

type Owner = (Seat, ConnectionId);

/// The client's end of one native session.
struct Peer {
    owner: Owner,
    name: SessionName,
    keys: TrafficKeys,
    cookies: HashMap<Path, Cookie>,
    /// Those by which it has sent their cookie back.
    proven: Vec<Path>,
    sent: u32,
    heard: u32,
    ledger: Ledger,
    sealed: Sealed,
}

impl Peer {
    fn header(&mut self, primary: Slot, options: Options) -> Up {
        self.sent += 1;
        let (acks, state) =
            (Acks { latest: self.heard, bits: 1 }, Steering { primary, ..Steering::default() });
        Up { channel: self.name.identity.channel, number: self.sent, acks, options, state }
    }
}

struct Port {
    owner: Owner,
    handle: Handle,
    socket: Weak<usize>,
}

/// What the egress is handling, so that whatever it sends can be held against that.
#[derive(Default)]
enum Cause {
    #[default]
    Time,
    /// `room` is how much an unproven address may still get.
    Native {
        peer: usize,
        path: Path,
        room: usize,
        is_altered: bool,
    },
    /// Each of the two packets may go once.
    Plain {
        seat: Seat,
        to_server: Option<Vec<u8>>,
        echo: Option<(Path, Vec<u8>)>,
    },
    PlainServer(Seat, Option<Vec<u8>>),
}

#[derive(Default)]
struct Network {
    cause: Cause,
    peers: Vec<Peer>,
    ports: Vec<Port>,
    /// What the servers have sent to each connection.
    replies: HashMap<Owner, Vec<Vec<u8>>>,
    plain_paths: Vec<(Seat, Path)>,
    tally: Tally,
}

impl Network {
    fn sender(&self) -> Owner {
        match self.cause {
            Cause::Native { peer, is_altered: false, .. } => self.peers[peer].owner,
            Cause::Plain { seat, .. } => (seat, ConnectionId::PLAIN),
            _ => panic!("the server hears of a packet that no player sent"),
        }
    }

    fn answer_unproven(&mut self, to: &Path, len: usize) -> usize {
        let Cause::Native { peer, path, room, .. } = &mut self.cause else {
            panic!("an unproven address got a packet unasked")
        };
        assert_eq!(path, to);
        *room = room.checked_sub(len).expect("an unproven address got more than it sent");
        *peer
    }

    fn take_encrypted(&mut self, path: &Path, datagram: &[u8]) {
        let opens = |peer: &Peer| peer.keys.down.open::<Supply>(&mut datagram.to_vec()).is_ok();
        let index = self.peers.iter().rposition(opens).expect("no session can read it");
        let is_proven = self.peers[index].proven.contains(path);
        if !is_proven {
            assert_eq!(self.answer_unproven(path, datagram.len()), index);
        }
        let (peer, mut copy) = (&mut self.peers[index], datagram.to_vec());
        let Packet { header, frames } = peer.keys.down.open::<Supply>(&mut copy).unwrap();
        peer.heard = header.number;
        peer.sealed.note(header.number, datagram);
        for frame in frames {
            if let Frame::Pong(pong) = frame {
                peer.cookies.insert(*path, pong.cookie);
            } else if frame.message().is_some() {
                let is_own = self.replies.get(&peer.owner).into_iter().flatten().any(|it| holds(&frame, it));
                assert!(is_own, "a message was altered, or is another connection's");
                assert!(is_proven, "a message went to an unproven address");
            }
        }
    }
}

impl Outbox for Network {
    /// Its place among the ports.
    type Socket = Rc<usize>;

    fn connect(
        &mut self,
        source: Option<SocketAddr>,
        server: SocketAddr,
        handle: Handle,
    ) -> Result<(Rc<usize>, SocketAddr), ErrorKind> {
        let source = source.filter(|source| source.port() != 0);
        let index = source.map_or(self.ports.len(), |source| usize::from(source.port()) - 1);
        let (owner, socket) = (self.sender(), Rc::new(index));
        assert_eq!(server, owner.0.claims(Mode::Plain).server);
        let is_open = |port: &Port| port.owner == owner && port.socket.strong_count() > 0;
        assert!(!self.ports.iter().any(is_open), "a connection has two ports");
        let port = Port { owner, handle, socket: Rc::downgrade(&socket) };
        match self.ports.get_mut(index) {
            Some(old) => assert_eq!(std::mem::replace(old, port).owner, owner, "it took another's port"),
            None => self.ports.push(port),
        }
        Ok((socket, ([127, 0, 2, 1], index as u16 + 1).into()))
    }

    fn send_to_server(&mut self, socket: &Rc<usize>, payload: &[u8]) {
        assert_eq!(self.ports[**socket].owner, self.sender(), "a message left by another's port");
        match &mut self.cause {
            Cause::Native { peer, .. } => self.peers[*peer].ledger.deliver(payload),
            Cause::Plain { to_server, .. } => assert_eq!(to_server.take().as_deref(), Some(payload)),
            _ => unreachable!(),
        }
    }

    fn send_to_player(&mut self, path: &Path, datagram: &[u8]) {
        match (&mut self.cause, Prefix::of(datagram)) {
            (Cause::Plain { echo, .. }, _) => {
                let (by, sent) = echo.take().unwrap();
                assert!(by == *path && datagram.starts_with(&sent) && datagram.len() <= sent.len() + 8);
            }
            (Cause::PlainServer(seat, payload), _) => {
                assert_eq!(payload.take().as_deref(), Some(datagram));
                assert!(self.plain_paths.contains(&(*seat, *path)));
            }
            (_, Some(Prefix { form: Form::Encrypted, .. })) => self.take_encrypted(path, datagram),
            (_, Some(Prefix { form: Form::Signed, .. })) => {
                let index = self.answer_unproven(path, datagram.len());
                let peer = &mut self.peers[index];
                // A peer keeps its first nonce, so it stands for one session, which must never open twice.
                if let Frame::Challenge(challenge) = Packet::<Supply>::peek_frame(datagram).unwrap()
                    && KEY.signing_keys(&peer.name)[1].has_signed(datagram)
                    && [Nonce::default(), challenge.nonce].contains(&peer.name.egress_nonce)
                {
                    peer.name.egress_nonce = challenge.nonce;
                    peer.keys = KEY.traffic_keys(&peer.name);
                    peer.cookies.insert(*path, challenge.cookie);
                }
            }
            (_, None) => {
                self.answer_unproven(path, datagram.len());
                assert_eq!(VersionAnswer::read(datagram).unwrap().version, VERSION);
            }
        }
    }

    fn flush(&mut self) {}

    fn tally(&mut self) -> &mut Tally {
        &mut self.tally
    }
}

struct World {
    egress: Egress<Rc<usize>>,
    millis: u64,
    network: Network,
    recorded: Vec<(usize, Vec<u8>)>,
    state_file: Arc<Mutex<Vec<[u8; RECORD_LEN]>>>,
}

fn path(byte: u8) -> Path {
    let (remote, local) = (([127, 0, 3, byte % PATHS], 5000).into(), ([127, 0, 0, 1], 7000).into());
    Path { client: Flow { remote, local }, link: None }
}

fn pick<T>(all: &[T], byte: u8) -> Option<usize> {
    usize::from(byte).checked_rem(all.len())
}

fn new_egress(millis: u64) -> Egress<Rc<usize>> {
    Egress::with_shards(0, usize::MAX, u128::from(millis).to_le_bytes(), 2)
}

impl World {
    fn now(&self) -> Now {
        at(self.millis)
    }

    /// Returns `None` if the step names something that is not there.
    fn take(&mut self, step: Step) -> Option<()> {
        // Of two rivals, only a later one can open.
        self.millis += 1;
        let (now, network) = (self.now().steady, &mut self.network);
        network.cause = Cause::Time;
        match step {
            Step::Connect { seat, client, connection: byte, channel, path, probes } => {
                let connection = if byte % 8 == 7 { ConnectionId::QUERY } else { connection(byte % 8) };
                let identity =
                    Identity { client: client.into(), connection, channel: channel % CHANNELS as u8 };
                let (index, client_nonce) = (network.peers.len(), u128::from(self.millis).to_le_bytes());
                let name = SessionName { identity, client_nonce, egress_nonce: Nonce::default() };
                let (cookies, proven, sent, heard, sealed) = Default::default();
                let (owner, keys, ledger) =
                    ((seat, connection), KEY.traffic_keys(&name), Ledger::new(index as u16));
                network.peers.push(Peer { owner, name, keys, cookies, proven, sent, heard, ledger, sealed });
                (0..probes % 4).for_each(|_| self.probe(index, path, true));
            }
            Step::Probe { peer, path, has_cookie } => {
                let peer = pick(&network.peers, peer)?;
                self.probe(peer, path, has_cookie);
            }
            Step::Send { peer, path: by, primary, options: bits, cargo } => {
                let index = pick(&network.peers, peer)?;
                let peer = &mut network.peers[index];
                let header = peer.header(primary % PATHS, options(bits));
                let packet = peer.ledger.seal(&peer.keys.up, &header, &cargo, header.number);
                self.arrive((index, path(by)), &packet, false, false);
                self.recorded.push((index, packet));
            }
            Step::Replay { packet, path: by, flip, has_expired } => {
                let (peer, mut packet) = self.recorded[pick(&self.recorded, packet)?].clone();
                if let Some((at, bits)) = flip {
                    let at = pick(&packet, at)?;
                    packet[at] ^= bits.max(1);
                }
                self.arrive((peer, path(by)), &packet, flip.is_some(), has_expired);
            }
            Step::Plain { seat, path: by, payload } => {
                let (claims, path) = (seat.claims(Mode::Plain), path(by));
                let (bytes, is_game, echo) = match payload {
                    Plain::Game(len) => (message(u16::MAX, MessageId::default(), len.get()), true, None),
                    Plain::Keepalive => (KEEPALIVE.to_vec(), false, Some(path)),
                    Plain::Question(number) => ([QUESTION, &[number]].concat(), false, Some(path)),
                    Plain::Goodbye(number) => ([GOODBYE, &[number]].concat(), false, None),
                };
                let echo = echo.map(|path| (path, bytes.clone()));
                network.plain_paths.push((seat, path));
                network.cause = Cause::Plain { seat, to_server: is_game.then(|| bytes.clone()), echo };
                _ = self.egress.upstream(now, &CONFIG, Upstream { claims, path, payload: &bytes }, network);
            }
            Step::Server { port, len } => {
                let index = pick(&network.ports, port)?;
                let Port { owner, handle, .. } = network.ports[index];
                let mut replies = self.egress.replies(handle).filter(|it| **it.socket() == index)?;
                let id = MessageId { class: Class::Normal, number: self.millis as u32 };
                let payload = message(index as u16, id, len.get());
                if owner.1 == ConnectionId::PLAIN {
                    network.cause = Cause::PlainServer(owner.0, Some(payload.clone()));
                }
                network.replies.entry(owner).or_default().push(payload.clone());
                _ = replies.pass(now, &CONFIG, &payload, network);
            }
            Step::Refuse { port } => {
                let handle = network.ports[pick(&network.ports, port)?].handle;
                self.egress.replies(handle)?.note_refusal(now, &mut network.tally);
            }
            Step::Wait(pause) => self.wait(pause.micros() / 1000),
            Step::Restart => self.restart(),
        }
        Some(())
    }

    /// The connection of queries sends a query instead.
    fn probe(&mut self, index: usize, by: u8, has_cookie: bool) {
        let (peer, path, slot) = (&mut self.network.peers[index], path(by), by % PATHS);
        let cookie = peer.cookies.get(&path).copied().filter(|_| has_cookie);
        peer.proven.extend(cookie.map(|_| path));
        let probe = Probe { slot, cookie: cookie.unwrap_or_default(), name: peer.name };
        let is_query = peer.owner.1 == ConnectionId::QUERY;
        let payload = is_query.then(|| peer.ledger.offer(MessageId::default(), LABEL_LEN));
        let query = payload.as_deref().map(|payload| Query { probe, payload, padding: by.into() });
        let header = peer.header(slot, Options::default());
        let packet = seal(&peer.keys.up, &header, &[query.map_or(Frame::Probe(probe), Frame::Query)]);
        self.arrive((index, path), &packet, false, false);
        self.recorded.push((index, packet));
    }

    fn arrive(&mut self, (peer, path): (usize, Path), payload: &[u8], is_altered: bool, has_expired: bool) {
        let (now, network) = (self.now().steady, &mut self.network);
        let packet = Upstream { claims: network.peers[peer].owner.0.claims(Mode::Native), path, payload };
        network.cause = Cause::Native { peer, path, room: token::LEN + payload.len(), is_altered };
        _ = match has_expired {
            true => self.egress.refuse_expired(now, &CONFIG, packet, || KEY.0, network),
            false => self.egress.native_upstream(now, &CONFIG, packet, || KEY.0, network),
        };
    }

    fn wait(&mut self, millis: u64) {
        (self.millis, self.network.cause) = (self.millis + millis, Cause::Time);
        self.egress.tick(self.now().steady, &CONFIG, &mut self.network);
        self.egress.sweep(self.now().steady, &CONFIG, &mut self.network.tally);
    }

    fn restart(&mut self) {
        self.egress = new_egress(self.millis);
        let (stored, file) = (self.state_file.lock().unwrap().clone(), Arc::clone(&self.state_file));
        let store = move |place: usize, bytes: &[u8; RECORD_LEN]| {
            let mut file = file.lock().unwrap();
            let len = file.len().max(place + 1);
            file.resize(len, [0; RECORD_LEN]);
            file[place] = *bytes;
        };
        assert_eq!(self.egress.restore(self.now(), &CONFIG, &stored, Box::new(store)).damaged, 0);
    }
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let (network, recorded, state_file) = Default::default();
    let mut world = World { egress: new_egress(0), millis: 0, network, recorded, state_file };
    for step in [Step::Restart].into_iter().chain(steps).take(200) {
        world.take(step);
        let open = world.network.ports.iter().filter(|port| port.socket.strong_count() > 0);
        assert_eq!(world.egress.sessions(), open.count());
    }
    world.wait(3_600_000);
    assert_eq!((world.egress.sessions(), world.egress.stored_bytes()), (0, 0));
    assert!(!world.egress.has_native_sessions());
});
