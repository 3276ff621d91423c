//! A game's loop, with the lab's model for its network and its game server.

use std::net::SocketAddr;

use relaykit::{Incoming, Route};
use relaykit_lab::model::{Destination, Draw, Network, RelayId};
use relaykit_lab::{Change, Conditions, Direction, NetworkConfig};

use super::*;

const TICK_US: u64 = 20 * MS;
/// How often the refresh thread looks.
const LOOK_US: u64 = 250 * MS;

/// What the game does in a stretch of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loop {
    /// It reads, sends and polls in each tick.
    Playing,
    /// It reads and polls in each tick, and sends nothing.
    Listening,
    /// It sleeps on its socket until the router's deadline, or until its next packet is due.
    Sleeping { sends_every_us: u64 },
    /// Only another thread calls `poll_transmit`, once a second.
    Loading,
}

pub struct World {
    pub router: Router,
    network: Network,
    pub now_us: u64,
    wake_us: u64,
    unread: Vec<(Addr, Vec<u8>)>,
    /// The server sends a packet this often.
    pub server_tick_us: Option<u64>,
    pub at_server: Vec<(u64, Vec<u8>)>,
    /// When the game read each of the server's packets.
    pub heard_us: Vec<u64>,
    /// Without the changes of state.
    pub events: Vec<(u64, Event)>,
    /// The relay of the server's latest packet.
    in_use: usize,
}

impl World {
    pub fn new(native: bool) -> Self {
        let conditions = Conditions { delay_us: 40 * MS, ..Conditions::default() };
        let config =
            NetworkConfig { native, conditions, token_lifetime_us: 999 * SECOND, ..Default::default() };
        let world = Self {
            router: Router::new(RouterConfig::default()).unwrap(),
            network: Network::new(config, Draw::ByCount).unwrap(),
            now_us: 0,
            wake_us: 0,
            unread: Vec::new(),
            server_tick_us: Some(TICK_US),
            at_server: Vec::new(),
            heard_us: Vec::new(),
            events: Vec::new(),
            in_use: 0,
        };
        world.update();
        world
    }

    fn update(&self) {
        let grant = self.network.grant(0).unwrap();
        let mut details = details(0..3, &grant.token);
        if let Some(key) = grant.session_key_base64() {
            details = details.with_session_key(&key).unwrap();
        }
        self.router.update(self.now_us, details).unwrap();
    }

    pub fn kill(&mut self, relay: usize) {
        self.network.change(relay, Direction::Both, Change::Kill).unwrap();
    }

    pub fn kill_relay_in_use(&mut self) {
        self.kill(self.in_use);
    }

    pub fn count(&self, wanted: Event) -> usize {
        self.events.iter().filter(|(_, event)| *event == wanted).count()
    }

    /// The longest time without a packet from the server, from then until now.
    pub fn longest_gap_us(&self, from_us: u64) -> u64 {
        let later = self.heard_us.iter().copied().filter(|&at_us| at_us > from_us);
        gaps(&Vec::from_iter([from_us].into_iter().chain(later).chain([self.now_us])))
            .into_iter()
            .max()
            .unwrap()
    }

    pub fn run(&mut self, game: Loop, duration_us: u64) {
        for _ in 0..duration_us / MS {
            self.now_us += MS;
            self.carry();
            let is_due = |interval_us| self.now_us.is_multiple_of(interval_us);
            match game {
                Loop::Playing | Loop::Listening if is_due(TICK_US) => self.turn(game == Loop::Playing),
                Loop::Loading if is_due(SECOND) => self.flush(),
                Loop::Sleeping { sends_every_us } => {
                    let sends = is_due(sends_every_us);
                    if sends || !self.unread.is_empty() || self.now_us >= self.wake_us {
                        self.turn(sends);
                        self.wake_us = self.router.next_deadline(self.now_us).unwrap().unwrap_or(u64::MAX);
                    }
                }
                _ => {}
            }
            // Like that thread's own call, this runs the timers and is no sign of the game's loop.
            if self.now_us.is_multiple_of(LOOK_US) {
                self.router.budget(self.now_us).unwrap();
            }
        }
    }

    fn carry(&mut self) {
        while let Some(arrival) = self.network.poll(self.now_us) {
            match arrival.to {
                Destination::Server { .. } => self.at_server.push((self.now_us, arrival.payload)),
                Destination::Client(_) => self.unread.push((relay(arrival.relay.number), arrival.payload)),
                Destination::Gateway => {}
            }
        }
        if self.server_tick_us.is_some_and(|tick_us| self.now_us.is_multiple_of(tick_us)) {
            let by = self.network.server_sends(self.now_us, 0, b"state");
            self.in_use = by.map_or(self.in_use, |relay| relay.number);
        }
    }

    fn turn(&mut self, sends: bool) {
        let (now_us, mut buffer) = (self.now_us, [0; 1500]);
        for (from, mut datagram) in self.unread.drain(..) {
            if let Incoming::Game(_) = self.router.incoming(now_us, from, &mut datagram).unwrap() {
                self.heard_us.push(now_us);
            }
            while self.router.poll_receive(&mut buffer).unwrap().is_some() {
                self.heard_us.push(now_us);
            }
        }
        if sends {
            let route = self.router.outgoing(now_us, b"input", &mut buffer).unwrap();
            self.transmit(route, &buffer);
        }
        self.flush();
        for event in events(&self.router, now_us) {
            self.events.push((now_us, event));
            if event == Event::RefreshDue {
                self.update();
            }
        }
    }

    fn flush(&mut self) {
        let mut buffer = [0; 1500];
        while let Some(route) = self.router.poll_transmit(self.now_us, &mut buffer).unwrap() {
            self.transmit(route, &buffer);
        }
    }

    fn transmit(&mut self, route: Route, buffer: &[u8]) {
        for &to in route.to() {
            let id = RelayId { number: (0..3).find(|&number| relay(number) == to).unwrap(), generation: 0 };
            let from = SocketAddr::from(([127, 0, 0, 1], 50_000));
            self.network.client_sends(self.now_us, from, id, &buffer[..route.length]);
        }
    }
}
