//! The lab on real sockets.

use std::collections::HashSet;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use relaykit_lab::model::{Input, State};
use relaykit_lab::{Change, Direction, Lab, LabConfig, MS, NetworkConfig, ReplyRule, Server};

fn start(server: Server, network: NetworkConfig) -> Lab {
    Lab::start(LabConfig { server, network, ..Default::default() }).unwrap()
}

fn latest() -> NetworkConfig {
    NetworkConfig { reply_rule: ReplyRule::Latest, ..Default::default() }
}

struct Peer(UdpSocket);

impl Peer {
    fn on(address: &str) -> std::io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        socket.set_read_timeout(Some(Duration::from_secs(20)))?;
        Ok(Self(socket))
    }

    fn new() -> Self {
        Self::on("127.0.0.1:0").unwrap()
    }

    fn send(&self, lab: &Lab, player: usize, relay: usize, payload: &[u8]) {
        self.0.send_to(&[&lab.token(player), payload].concat(), lab.endpoints()[relay]).unwrap();
    }

    fn receive(&self) -> (Vec<u8>, SocketAddr) {
        let mut buffer = [0; 2048];
        let (length, from) = self.0.recv_from(&mut buffer).unwrap();
        (buffer[..length].to_vec(), from)
    }
}

#[test]
fn a_killed_relay_carries_nothing_until_revived() {
    let (lab, client) = (start(Server::Echo, latest()), Peer::new());
    lab.kill(0).unwrap();
    client.send(&lab, 0, 0, b"lost");
    client.send(&lab, 0, 1, b"around");
    assert_eq!(client.receive(), (b"around".to_vec(), lab.endpoints()[1]));
    assert_eq!(lab.stats().relays[0].up.lost, 1);
    lab.revive(0).unwrap();
    client.send(&lab, 0, 0, b"back");
    assert_eq!(client.receive(), (b"back".to_vec(), lab.endpoints()[0]));
}

#[test]
fn the_game_ticks_and_its_states_give_the_round_trip() {
    let (lab, client) = (start(Server::Game { tick_rate: 100 }, latest()), Peer::new());
    lab.change(0, Direction::Both, Change::DelayUs(15 * MS)).unwrap();
    let sent = Instant::now();
    client.send(&lab, 0, 0, &Input { sequence: 1, sent_us: 42 }.to_bytes());
    for sequence in 1..=5 {
        let state = State::from_bytes(&client.receive().0).unwrap();
        assert_eq!((state.sequence, state.inputs_received, state.newest.sent_us), (sequence, 1, 42));
        assert!(sent.elapsed().as_micros() as u64 + 1 - state.held_us >= 30 * MS);
    }
}

#[test]
fn at_tick_rate_0_each_input_gets_one_answer() {
    let (lab, client) = (start(Server::Game { tick_rate: 0 }, latest()), Peer::new());
    for sequence in 1..=3 {
        client.send(&lab, 0, 0, b"");
        client.send(&lab, 0, 0, &Input { sequence, sent_us: 0 }.to_bytes());
        let state = State::from_bytes(&client.receive().0).unwrap();
        assert_eq!((state.sequence, state.newest.sequence, state.held_us), (sequence, sequence, 0));
    }
}

#[test]
fn an_external_server_sees_one_address_per_player_across_relays_and_refreshes() {
    let server = Peer::new();
    let lab =
        start(Server::External(server.0.local_addr().unwrap()), NetworkConfig { players: 2, ..latest() });
    let clients = [Peer::new(), Peer::new()];
    let mut seen = HashSet::new();
    for (relay, payload) in [&b"input"[..], b"", b"more"].into_iter().enumerate() {
        for (player, client) in clients.iter().enumerate() {
            client.send(&lab, player, relay, payload);
            let (received, from) = server.receive();
            assert_eq!(received, payload);
            seen.insert(from);
            server.0.send_to(&[player as u8], from).unwrap();
            assert_eq!(client.receive(), (vec![player as u8], lab.endpoints()[relay]));
        }
        lab.replace(0..3).unwrap();
    }
    assert_eq!(seen.len(), 2);
}

#[test]
fn a_bad_replacement_changes_nothing() {
    let lab = start(Server::Echo, latest());
    let before = lab.details_json();
    assert!(lab.replace([0, 3]).is_err());
    assert_eq!(lab.details_json(), before);
}

#[test]
fn direct_mode_has_one_endpoint_and_no_token_or_limit() {
    let (lab, client) = (start(Server::Echo, NetworkConfig { direct: true, ..latest() }), Peer::new());
    assert_eq!(lab.endpoints().len(), 1);
    assert!(!lab.details_json().contains("Token"));
    for n in 0..=255 {
        client.send(&lab, 0, 0, &[n]);
        assert_eq!(client.receive().0, [n]);
    }
}

#[test]
fn it_listens_on_ipv6() {
    let Ok(client) = Peer::on("[::1]:0") else { return eprintln!("skipped: this machine has no IPv6") };
    let config = LabConfig { listen: "[::1]:0".parse().unwrap(), server: Server::Echo, ..Default::default() };
    let lab = Lab::start(config).unwrap();
    client.send(&lab, 0, 2, b"six");
    assert_eq!(client.receive(), (b"six".to_vec(), lab.endpoints()[2]));
}

#[test]
fn retiring_and_dropping_free_the_ports() {
    // Wine frees a port a moment after its socket has closed.
    let is_freed = |address| {
        let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
        (0..500).any(|_| UdpSocket::bind(address).inspect_err(|_| pause()).is_ok())
    };
    let lab = start(Server::Echo, latest());
    let old = lab.endpoints()[0];
    lab.replace([0]).unwrap();
    let new = lab.endpoints()[0];
    assert!(UdpSocket::bind(old).is_err());
    lab.retire();
    assert!(is_freed(old));
    assert!(UdpSocket::bind(new).is_err());
    drop(lab);
    assert!(is_freed(new));
}
