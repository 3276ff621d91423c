//! The load generator: the players and their game server, on one thread.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::os::{BATCH, Loopback};
use crate::site::wait_until;

const PAYLOAD: usize = 200;
const LARGE_PAYLOAD: usize = 1_200;
/// A token and a little more: the smaller junk is, the more of it a core can send.
const JUNK_LEN: usize = 80;
/// The most that Linux 6.9 and later cut one buffer into.
const SEGMENTS: usize = 128;
const TOKEN_LEN: usize = 72;
const TICK: Duration = Duration::from_micros(500);
/// For catching up after a pause at the very end of a run.
const GRACE: Duration = Duration::from_millis(30);
/// A run ends when nothing has arrived for this long.
const SILENCE: Duration = Duration::from_millis(200);

/// The first byte of a payload, for the gateway's rules.
#[derive(Clone, Copy)]
pub enum Class {
    Normal = 0,
    Critical = 1,
    Droppable = 2,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Up,
    Down(Class),
    /// From ever new addresses: random bytes, and the players' tokens cut short or with one bit changed.
    Junk,
    /// As `Up`, but large, and each packet by the next relay.
    Upload,
    /// A batch at a time in one system call, which is the fastest way to send.
    Flood(Flood),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flood {
    /// From ever new addresses: a token's version and key id, and the rest wrong.
    Forged,
    /// The same, from the addresses of the stream's players.
    Spoofed,
    /// From ever new addresses: no token at all, as in a reflection attack.
    Noise,
    /// From ever new addresses: the token of the stream's player.
    Copied,
    /// That token, from that player's address.
    Own,
}

/// Evenly spaced packets, for which the players take turns.
pub struct Stream {
    pub kind: Kind,
    pub players: Range<usize>,
    pub per_second: u32,
}

pub fn both_ways(players: usize, per_second: u32) -> [Stream; 2] {
    [Kind::Up, Kind::Down(Class::Normal)].map(|kind| Stream { kind, players: 0..players, per_second })
}

#[derive(Default)]
pub struct Tally {
    pub sent: usize,
    /// One for each packet that arrived.
    latencies: Vec<Duration>,
}

impl Tally {
    pub fn sum(tallies: impl IntoIterator<Item = Tally>) -> Tally {
        tallies.into_iter().fold(Tally::default(), |mut sum, tally| {
            sum.sent += tally.sent;
            sum.latencies.extend(tally.latencies);
            sum
        })
    }

    pub fn arrived(&self) -> usize {
        self.latencies.len()
    }

    pub fn percent(&self) -> f64 {
        100.0 * self.arrived() as f64 / self.sent as f64
    }

    /// In microseconds.
    pub fn latency(&mut self, percentile: usize) -> f64 {
        if self.latencies.is_empty() {
            return f64::NAN;
        }
        let index = self.arrived() * percentile / 100;
        self.latencies.select_nth_unstable(index).1.as_secs_f64() * 1e6
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} of {} ({:.3}%)", self.arrived(), self.sent, self.percent())
    }
}

/// What a payload says of itself. The rest of it is zeroes.
struct Label {
    run: u8,
    stream: u8,
    player: u32,
    sent: Duration,
}

impl Label {
    fn write<const LEN: usize>(&self, class: Class) -> [u8; LEN] {
        let mut payload = [0; LEN];
        payload[..3].copy_from_slice(&[class as u8, self.run, self.stream]);
        payload[4..8].copy_from_slice(&self.player.to_le_bytes());
        payload[8..16].copy_from_slice(&(self.sent.as_nanos() as u64).to_le_bytes());
        payload
    }

    fn read(payload: &[u8]) -> Option<Self> {
        let is_ours =
            [PAYLOAD, LARGE_PAYLOAD].contains(&payload.len()) && payload[16..PAYLOAD] == [0; PAYLOAD - 16];
        is_ours.then(|| Self {
            run: payload[1],
            stream: payload[2],
            player: u32::from_le_bytes(payload[4..8].try_into().unwrap()),
            sent: Duration::from_nanos(u64::from_le_bytes(payload[8..16].try_into().unwrap())),
        })
    }
}

pub struct Load {
    players: Loopback,
    server: Loopback,
    /// Players are spread over them.
    proxies: Vec<SocketAddrV4>,
    tokens: Vec<Vec<u8>>,
    /// How long after the start of its run the server first heard each player.
    pub first_heard: Vec<Option<Duration>>,
    started: Duration,
    /// Each player's address, as the server sees it.
    seen_as: Vec<Option<SocketAddrV4>>,
    run: u8,
    random: fastrand::Rng,
    /// Datagrams that arrived and are no payload of ours.
    pub strays: usize,
}

impl Load {
    /// There is one player for each token. An empty token suits a proxy that takes none.
    pub fn new(server: Loopback, proxies: Vec<SocketAddrV4>, tokens: Vec<Vec<u8>>) -> Self {
        let players = Loopback::new().expect("the players' socket");
        let seen_as = vec![None; tokens.len()];
        Self {
            players,
            server,
            proxies,
            first_heard: vec![None; tokens.len()],
            started: Duration::ZERO,
            tokens,
            seen_as,
            run: 0,
            random: fastrand::Rng::with_seed(1),
            strays: 0,
        }
    }

    /// Returns once the server has heard from the first `count` players.
    pub fn join(&mut self, count: usize) {
        let per_second = (4 * count).min(10_000) as u32;
        wait_until("every player has joined", || {
            let seconds = count as f64 / f64::from(per_second);
            self.run([Stream { kind: Kind::Up, players: 0..count, per_second }], seconds);
            self.seen_as[..count].iter().all(Option::is_some)
        });
    }

    /// What was lost because the generator itself read too slowly.
    pub fn overflowed(&self) -> u64 {
        self.players.overflowed() + self.server.overflowed()
    }

    /// Sends for `seconds`, then waits for what is under way. If it can't keep up, it sends fewer packets.
    pub fn run<const N: usize>(&mut self, streams: [Stream; N], seconds: f64) -> [Tally; N] {
        self.run_from(streams.map(|stream| (stream, 0.0)), seconds)
    }

    /// As [`run`](Self::run), but each stream starts after so many seconds.
    pub fn run_from<const N: usize>(&mut self, streams: [(Stream, f64); N], seconds: f64) -> [Tally; N] {
        self.run = self.run.wrapping_add(1);
        let mut tallies = [(); N].map(|()| Tally::default());
        let start = Instant::now();
        self.started = UNIX_EPOCH.elapsed().unwrap();
        loop {
            let elapsed = start.elapsed();
            let mut behind = false;
            for (index, ((stream, delay), tally)) in streams.iter().zip(&mut tallies).enumerate() {
                let due =
                    ((elapsed.as_secs_f64().min(seconds) - delay) * f64::from(stream.per_second)) as usize;
                let end = match stream.kind {
                    Kind::Flood(_) => (due - due % SEGMENTS).min(tally.sent + SEGMENTS * 4),
                    _ => due.min(tally.sent + BATCH),
                };
                self.send(index as u8, stream, tally.sent..end);
                tally.sent = end;
                behind |= end + SEGMENTS * usize::from(matches!(stream.kind, Kind::Flood(_))) < due;
            }
            self.receive(&mut tallies);
            let overtime = elapsed.as_secs_f64() - seconds;
            if overtime >= if behind { GRACE.as_secs_f64() } else { 0.0 } {
                break;
            }
            if !behind {
                sleep((elapsed + TICK).saturating_sub(start.elapsed()));
            }
        }
        let mut last_arrival = Instant::now();
        while last_arrival.elapsed() < SILENCE {
            sleep(TICK);
            if self.receive(&mut tallies) > 0 {
                last_arrival = Instant::now();
            }
        }
        tallies
    }

    fn send(&mut self, index: u8, stream: &Stream, numbers: Range<usize>) {
        if let Kind::Flood(flood) = stream.kind {
            return (numbers.start / SEGMENTS..numbers.end / SEGMENTS)
                .for_each(|batch| self.flood(flood, stream, batch));
        }
        let sent = UNIX_EPOCH.elapsed().unwrap();
        for number in numbers {
            let player = stream.players.start + number % stream.players.len();
            let proxy = self.proxies[player % self.proxies.len()];
            let label = Label { run: self.run, stream: index, player: player as u32, sent };
            match stream.kind {
                Kind::Up => {
                    let parts = [&self.tokens[player][..], &label.write::<PAYLOAD>(Class::Normal)];
                    self.players.send(address_of(player), proxy, parts);
                }
                Kind::Upload => {
                    let parts = [&self.tokens[player][..], &label.write::<LARGE_PAYLOAD>(Class::Normal)];
                    self.players.send(address_of(player), self.proxies[number % self.proxies.len()], parts);
                }
                Kind::Flood(_) => unreachable!(),
                Kind::Down(class) => {
                    let to = self.seen_as[player].expect("the player has joined");
                    self.server.send(Ipv4Addr::LOCALHOST, to, [&[], &label.write::<PAYLOAD>(class)]);
                }
                Kind::Junk => {
                    let (mut token, payload) =
                        (self.tokens[player].clone(), label.write::<PAYLOAD>(Class::Normal));
                    let (at, mut tail) = (self.random.usize(..token.len()), &payload[..]);
                    match self.random.u8(..4) {
                        0 => self.random.fill(&mut token),
                        1 => (token, tail) = (token[..at].to_vec(), &[]),
                        _ => token[at] ^= 1 << self.random.u8(..8),
                    }
                    self.players.send(address_of(self.tokens.len() + number), proxy, [&token, tail]);
                }
            }
        }
        self.players.flush();
        self.server.flush();
    }

    fn flood(&mut self, flood: Flood, stream: &Stream, batch: usize) {
        let (player, mut junk) = (stream.players.start + batch % stream.players.len(), [0xff; JUNK_LEN]);
        if flood != Flood::Noise {
            junk[..self.tokens[player].len()].copy_from_slice(&self.tokens[player]);
        }
        if matches!(flood, Flood::Forged | Flood::Spoofed) {
            self.random.fill(&mut junk[5..TOKEN_LEN]);
        }
        let sender =
            if matches!(flood, Flood::Spoofed | Flood::Own) { player } else { self.tokens.len() + batch };
        self.players.send_segments(
            address_of(sender),
            self.proxies[0],
            [junk; SEGMENTS].as_flattened(),
            JUNK_LEN,
        );
    }

    fn receive(&mut self, tallies: &mut [Tally]) -> usize {
        let mut count = 0;
        for (socket, is_server) in [(&mut self.server, true), (&mut self.players, false)] {
            socket.drain(|payload, from, arrived| {
                count += 1;
                match Label::read(payload) {
                    Some(label) if label.run == self.run => {
                        tallies[usize::from(label.stream)].latencies.push(arrived.saturating_sub(label.sent));
                        if is_server {
                            self.seen_as[label.player as usize] = Some(from);
                            self.first_heard[label.player as usize]
                                .get_or_insert(arrived.saturating_sub(self.started));
                        }
                    }
                    Some(_) => {} // So late that its run counted it as lost.
                    None => self.strays += 1,
                }
            });
        }
        count
    }
}

/// Scatters senders over 127.0.0.0/8. No two of the first four million share an address.
fn address_of(sender: usize) -> Ipv4Addr {
    let scattered = (sender as u32).wrapping_mul(2_654_435_761) % (1 << 22);
    Ipv4Addr::from_bits(0x7f00_0002 | scattered << 2)
}
