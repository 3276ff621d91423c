//! The egress in virtual time, with sockets that only record.

mod admission;
mod limits;
mod native;
mod sessions;
mod shedding;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::rc::Rc;

use super::*;
use crate::class::Class;
use crate::fixtures::addr;

const CRITICAL: u8 = 1;
const DROPPABLE: u8 = 2;
const NORMAL: u8 = 3;
const RULES: &str = r#"classes = [{ class = "critical", value = 1 }, { class = "droppable", value = 2 }]"#;

#[derive(Default)]
struct Host {
    ports_in_use: BTreeSet<u16>,
    /// What the game servers got, and from which port.
    received: Vec<(u16, Vec<u8>)>,
}

struct Socket(u16, Rc<RefCell<Host>>);

impl ServerSocket for Socket {
    fn port(&self) -> u16 {
        self.0
    }

    fn send(&self, payload: &[u8]) -> bool {
        self.1.borrow_mut().received.push((self.0, payload.to_vec()));
        true
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.1.borrow_mut().ports_in_use.remove(&self.0);
    }
}

#[derive(Clone, Copy)]
struct Player {
    claims: Claims,
    path: Path,
}

/// Each has an address of its own.
fn player(number: u32) -> Player {
    let remote = (Ipv4Addr::from_bits(0x7f01_0000 + number), 5000).into();
    Player {
        claims: Claims::plain(&number.to_string(), addr("10.0.0.5:7777"), 0, u32::MAX),
        path: Path { client: Flow { remote, local: addr("127.0.0.1:7000") }, link: None },
    }
}

impl Player {
    fn at(mut self, remote: &str) -> Self {
        self.path.client.remote = addr(remote);
        self
    }

    fn packet(self, payload: &[u8]) -> Upstream<'_> {
        Upstream { claims: self.claims, path: self.path, payload }
    }
}

fn config(text: &str) -> Config {
    Config::parse(&format!("version = 1\n{text}")).unwrap()
}

struct World {
    egress: Egress<Socket>,
    config: Config,
    now: Duration,
    host: Rc<RefCell<Host>>,
    /// The host hands out ports below this, at random.
    ports: u16,
    random: fastrand::Rng,
    handles: HashMap<SessionId, Handle>,
    tally: Tally,
    saturated: bool,
    level: usize,
}

impl World {
    fn new(settings: &str) -> Self {
        Self {
            egress: Egress::new(0, usize::MAX),
            config: config(settings),
            now: Duration::ZERO,
            host: Rc::default(),
            ports: u16::MAX,
            random: fastrand::Rng::with_seed(1),
            handles: HashMap::default(),
            tally: Tally::default(),
            saturated: false,
            level: 0,
        }
    }

    /// Runs the timers as a process does.
    fn wait(&mut self, millis: u64) {
        for _ in 0..millis {
            self.now += Duration::from_millis(1);
            let every = |period| self.now.subsec_millis().is_multiple_of(period);
            if every(5) && self.config.player.smoothing_packets.0 > 0 {
                self.egress.release(self.now, &self.config, &mut self.tally);
            }
            if every(100) {
                self.level = self.egress.measure_load(self.now, &self.config, self.saturated);
            }
            if every(500) {
                self.egress.sweep(self.now, &self.config, &mut self.tally);
            }
        }
    }

    fn send(&mut self, player: Player, payload: &[u8]) -> Result<(), Reason> {
        let connect = |_, handle| {
            self.handles.insert(player.claims.session, handle);
            let mut ports = (0..self.ports).map(|_| self.random.u16(..self.ports));
            let port = ports.find(|&port| self.host.borrow_mut().ports_in_use.insert(port))?;
            Some(Socket(port, Rc::clone(&self.host)))
        };
        self.egress.upstream(self.now, &self.config, player.packet(payload), connect, &mut self.tally)
    }

    fn reply(&mut self, player: Player, datagram: &[u8]) -> Result<(Path, Vec<u8>), Reason> {
        let mut replies =
            self.egress.replies(self.handles[&player.claims.session]).expect("the session lives");
        let payload = replies.admit(self.now, &self.config, datagram, &mut self.tally)?;
        Ok((replies.path(), payload.to_vec()))
    }

    fn take_received(&mut self) -> Vec<(u16, Vec<u8>)> {
        std::mem::take(&mut self.host.borrow_mut().received)
    }

    fn take_payloads(&mut self) -> Vec<Vec<u8>> {
        self.take_received().into_iter().map(|(_, payload)| payload).collect()
    }
}
