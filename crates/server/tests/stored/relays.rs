//! Key files, the relays' config and the egress's state.

use std::fs;
use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use relaykit::{Details, Router, RouterConfig, Socket, SocketConfig, now_us};
use serde_json::Value;

use crate::site::{Relay, Site, wait_until};
use crate::{files, json, sets, text};

const WAIT: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum Mode {
    Plain,
    Native,
}

/// It waits for the address, which another run of these tests may have.
fn game_server(address: &str) -> UdpSocket {
    let mut server = None;
    wait_until("the game server's address is free", || {
        server = UdpSocket::bind(address).ok();
        server.is_some()
    });
    server.inspect(|server| server.set_read_timeout(Some(WAIT)).unwrap()).unwrap()
}

struct Player<'a> {
    name: &'a str,
    socket: Socket,
    server: &'a UdpSocket,
}

impl<'a> Player<'a> {
    /// Its token is sealed with the site's file `key`.
    fn new(site: &Site, name: &'a str, mode: Mode, relay: &Relay, server: &'a UdpSocket) -> Self {
        let flag = matches!(mode, Mode::Plain).then_some("--plain");
        let (to, by) = (server.local_addr().unwrap(), relay.address);
        let command = format!("token --key-file key --player {name} --server {to} --endpoint {by}");
        let details = Details::from_json(&site.run(command.split(' ').chain(flag)), None).unwrap();
        let router = Router::new(RouterConfig::default()).unwrap();
        router.update(now_us(), details).unwrap();
        assert_eq!(router.info().unwrap().native, matches!(mode, Mode::Native));
        Self { name, socket: Socket::new(&router, SocketConfig::default()).unwrap(), server }
    }

    /// Sends `prefix` and the player's name until the server has got the name alone, and its echo is back. Returns the
    /// player's address at the server.
    #[track_caller]
    fn plays_with(&self, prefix: &str) -> SocketAddr {
        let (name, mut buffer, mut seen_as) = (self.name.as_bytes(), [0; 64], None);
        wait_until(&format!("{} has an echo", self.name), || {
            self.socket.send(&[prefix.as_bytes(), name].concat()).unwrap();
            while let Ok((length, from)) = self.server.recv_from(&mut buffer) {
                if buffer[..length] == *name {
                    self.server.send_to(name, *seen_as.insert(from)).unwrap();
                }
            }
            self.socket.recv(&mut buffer, WAIT).unwrap().is_some_and(|length| buffer[..length] == *name)
        });
        seen_as.unwrap()
    }

    #[track_caller]
    fn plays(&self) -> SocketAddr {
        self.plays_with("")
    }

    #[track_caller]
    fn is_refused(&self, relay: &Relay, reason: &str) {
        let before = relay.drops(reason);
        wait_until(&format!("{} is refused as {reason}", self.name), || {
            self.socket.send(self.name.as_bytes()).unwrap();
            self.socket.recv(&mut [0; 64], WAIT).unwrap();
            relay.drops(reason) > before
        });
    }
}

/// Plays in both modes with each key of the file `key`. The relays must have read their files already.
fn every_key_plays(site: &Site, relay: &Relay) {
    let (server, keys) = (game_server("127.0.0.1:0"), text(site, "key"));
    assert_eq!(keys.lines().count(), 2);
    for (index, key) in keys.lines().enumerate() {
        fs::write(site.path("key"), key).unwrap();
        Player::new(site, &format!("plain-{index}"), Mode::Plain, relay, &server).plays();
        Player::new(site, &format!("native-{index}"), Mode::Native, relay, &server).plays();
    }
}

#[test]
fn a_key_file_has_the_same_keys() {
    for site in sets("key") {
        every_key_plays(&site, &site.start("gateway"));
        let log = text(&site, "gateway.log");
        let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let started = lines.find(|line| line["message"] == "started").unwrap();
        assert_eq!(started["keys"], json(&site, "expected.json")["keys"]);
    }
}

#[test]
fn an_edge_key_file_serves_the_players_of_each_key() {
    for site in sets("edge-key") {
        let egress = site.start("egress");
        every_key_plays(&site, &site.start(&format!("edge --key-file edge-key --egress {}", egress.address)));
    }
}

#[test]
fn a_config_is_accepted_and_its_settings_hold() {
    for site in sets("relay-config") {
        for config in files(&site, ".toml") {
            site.run(
                format!("gateway --check --key-file key --listen 127.0.0.1:0 --config {config}").split(' '),
            );
        }
        let egress = site.start_with("egress", "edited.toml");
        let edge = site.start(&format!("edge --egress {}", egress.address));
        let (allowed, other) = (game_server("127.0.0.2:0"), game_server("127.0.0.1:0"));
        Player::new(&site, "ann", Mode::Plain, &edge, &other).is_refused(&egress, "server_not_allowed");
        // A class rule strips this byte.
        let ben = Player::new(&site, "ben", Mode::Plain, &edge, &allowed);
        ben.plays_with("!");
        Player::new(&site, "cat", Mode::Plain, &edge, &allowed).is_refused(&egress, "sessions_full");
    }
}

#[test]
fn a_state_file_keeps_addresses_and_bans() {
    for site in sets("state") {
        for file in files(&site, ".state") {
            let config = file.replace(".state", ".toml");
            let stored = json(&site, &file.replace(".state", ".json"));
            let [server, listen] = ["server", "listen"].map(|key| stored[key].as_str().unwrap());
            let address =
                |name: &str| stored["players"][name].as_str().unwrap().parse::<SocketAddr>().unwrap();
            let server = game_server(server);
            fs::create_dir_all(site.path("state")).unwrap();
            fs::copy(site.path(&file), site.path(&format!("state/{}.state", listen.replace(':', "-"))))
                .unwrap();
            let start = || site.start_with(&format!("gateway --listen {listen}"), &config);

            // The second start reads what the first has made of the file.
            drop(start());
            let gateway = start();
            for name in ["plain-live-1", "plain-live-2", "native-live"] {
                let taken = UdpSocket::bind(address(name)).expect_err("the address is kept for its player");
                assert_eq!(taken.kind(), ErrorKind::AddrInUse);
            }
            let player = |name, mode| Player::new(&site, name, mode, &gateway, &server);
            for name in ["plain-resting-2", "plain-live-2", "plain-resting-1", "plain-live-1"] {
                assert_eq!(player(name, Mode::Plain).plays(), address(name), "{name} in {file}");
            }
            // These are new routers, and a new native connection has the player's own IP address with either config.
            for name in ["native-live", "native-resting"] {
                let own = json(&site, "source-network.json")["players"][name].take();
                let own: SocketAddr = own.as_str().unwrap().parse().unwrap();
                assert_eq!(player(name, Mode::Native).plays().ip(), own.ip(), "{name} in {file}");
            }
            player("banned", Mode::Plain).is_refused(&gateway, "kicked");
        }
    }
}
