//! When the managed socket and the forwarder take another local port. The relay is a socket of the test's.

use super::*;

const TOKEN: &[u8] = b"token";
const KEEPALIVE: &[u8] = b"token\x0d\0\0\0relaykit";
const QUESTION: &[u8] = b"token\x0d\0\0\0relayask";
/// The silence timeout, the 3 s after it, and time to spare.
const LASTING: Duration = Duration::from_secs(5);

const GAMELIFT: &str = r#", "PlayerGatewayToken": "dG9rZW4=""#;
const OURS: &str = r#", "PlayerGatewayToken": "dG9rZW4=", "Relays": "relaykit""#;
const DIRECT: &str = "";

#[derive(Clone, Copy, Debug)]
enum Kind {
    Socket,
    NamedSocket,
    Forwarder,
}

enum Client {
    Socket(Socket),
    Forwarder { game: UdpSocket, _forwarder: Forwarder },
}

struct Player {
    client: Client,
    router: Router,
    relay: UdpSocket,
    json: String,
}

impl Player {
    fn new(kind: Kind, fields: &str) -> Self {
        let (relay, mut config) = (plain_socket(), RouterConfig::default());
        config.silence_timeout = Some(Duration::from_millis(200));
        let json = format!(r#"{{"Endpoints": ["{}"]{fields}}}"#, relay.local_addr().unwrap());
        let (router, mut config) = (Router::new(config).unwrap(), SocketConfig::default());
        update(&router, &json);
        if let Kind::NamedSocket = kind {
            config.bind = Some(plain_socket().local_addr().unwrap().into());
        }
        let client = if let Kind::Forwarder = kind {
            let forwarder = Forwarder::start(&router, ForwarderConfig::default()).unwrap();
            Client::Forwarder { game: game_on(&forwarder), _forwarder: forwarder }
        } else {
            Client::Socket(Socket::new(&router, config).unwrap())
        };
        Self { client, router, relay, json }
    }

    /// Gives the address that the relay sees. It answers questions as our gateway does, and with `echoes` keepalives too.
    fn send(&self, echoes: bool) -> SocketAddr {
        match &self.client {
            Client::Socket(socket) => socket.send(b"input").unwrap(),
            Client::Forwarder { game, .. } => _ = game.send(b"input").unwrap(),
        }
        loop {
            match receive(&self.relay) {
                (datagram, from) if datagram.ends_with(b"input") => return from,
                (datagram, from) if datagram == KEEPALIVE && echoes => {
                    self.relay.send_to(&datagram[TOKEN.len()..], from).unwrap();
                }
                (datagram, from) if datagram.starts_with(QUESTION) => {
                    self.relay
                        .send_to(&[&datagram[TOKEN.len()..], &[0, 0, 16, 0, 0, 0, 0, 0]].concat(), from)
                        .unwrap();
                }
                _ => {}
            }
        }
    }

    fn receive(&self, timeout: Duration) -> Option<Vec<u8>> {
        let mut buffer = [0; 99];
        let len = match &self.client {
            Client::Socket(socket) => socket.recv(&mut buffer, timeout).unwrap(),
            Client::Forwarder { game, .. } => {
                game.set_read_timeout(Some(timeout)).unwrap();
                game.recv(&mut buffer).ok()
            }
        };
        Some(buffer[..len?].to_vec())
    }

    /// Plays to a server that never answers, until the port changes or the time is over. Gives the new address.
    fn move_within(&self, time: Duration, echoes: bool) -> Option<SocketAddr> {
        let (first, started) = (self.send(echoes), Instant::now());
        let ticks = std::iter::repeat_with(|| {
            assert_eq!(self.receive(Duration::from_millis(50)), None);
            self.router.status(now_us()).unwrap();
            self.send(echoes)
        });
        ticks.take_while(|_| started.elapsed() < time).find(|&from| from != first)
    }
}

/// Each case takes seconds of waiting.
fn at_once<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(|| test(case))));
}

#[test]
fn lasting_silence_brings_a_new_port_only_where_that_can_help() {
    let cases = [Kind::Socket, Kind::Forwarder].into_iter().flat_map(|kind| {
        [
            (kind, OURS, false, true),
            (kind, OURS, true, false),
            (kind, GAMELIFT, false, false),
            (kind, DIRECT, false, false),
        ]
    });
    at_once(
        cases.chain([(Kind::NamedSocket, OURS, false, false)]),
        |case @ (kind, fields, echoes, moves)| {
            let (player, started) = (Player::new(kind, fields), Instant::now());
            let moved = player.move_within(if moves { PATIENCE } else { LASTING }, echoes);
            let events = events(&player.router);
            assert!(events.contains(&Event::AllSilent), "{case:?}");
            assert_eq!(
                (moved.is_some(), events.contains(&Event::SocketReopened)),
                (moves, moves),
                "{case:?}"
            );
            if let Some(moved) = moved {
                assert!(started.elapsed() > Duration::from_secs(3));
                assert_eq!(player.move_within(Duration::from_secs(1), false), None, "{case:?}");
                player.relay.send_to(b"state", moved).unwrap();
                assert_eq!(player.receive(PATIENCE).unwrap(), b"state");
            }
        },
    );
}

#[test]
fn a_native_connection_keeps_its_port_at_the_server_when_the_local_one_changes() {
    let ((lab, server), mut config) = (lab_and_server(true), RouterConfig::default());
    config.silence_timeout = Some(Duration::from_millis(200));
    let router = router_for(&lab, config);
    let forwarder = Forwarder::start(&router, ForwarderConfig::default()).unwrap();
    let game = game_on(&forwarder);
    game.send(b"before").unwrap();
    let client = receive(&server).1;
    (0..3).for_each(|relay| lab.kill(relay).unwrap());
    wait_until(|| events(&router).contains(&Event::SocketReopened));
    (0..3).for_each(|relay| lab.revive(relay).unwrap());
    server.send_to(b"after", client).unwrap();
    assert_eq!(receive(&game).0, b"after");
}

#[test]
fn nothing_of_the_last_plain_match_reaches_the_next() {
    for kind in [Kind::Socket, Kind::Forwarder] {
        for fields in [GAMELIFT, OURS, DIRECT] {
            let player = Player::new(kind, fields);
            let old = player.send(false);
            player.router.reset().unwrap();
            player.relay.send_to(b"old", old).unwrap();
            update(&player.router, &player.json);
            let new = player.send(false);
            player.relay.send_to(b"old", old).unwrap();
            player.relay.send_to(b"new", new).unwrap();
            assert_eq!(player.receive(PATIENCE).unwrap(), b"new", "{kind:?}{fields}");
            assert_eq!(player.send(false), new);
            assert!(events(&player.router).contains(&Event::SocketReopened));
        }
    }
}

#[test]
fn a_named_port_stays_and_forgets_what_waits_from_the_last_match() {
    let player = Player::new(Kind::NamedSocket, OURS);
    let (Client::Socket(socket), from) = (&player.client, player.send(false)) else { unreachable!() };
    (0..3).for_each(|_| _ = player.relay.send_to(b"old", from).unwrap());
    // The library keeps this one for a second try.
    assert_eq!(socket.recv(&mut [0; 1], PATIENCE).unwrap_err().kind(), ErrorKind::BufferTooSmall);
    player.router.reset().unwrap();
    update(&player.router, &player.json);
    assert_eq!(player.send(false), from);
    player.relay.send_to(b"new", from).unwrap();
    assert_eq!(player.receive(PATIENCE).unwrap(), b"new");
}

#[test]
fn a_thread_that_waits_in_recv_follows_the_move() {
    let player = Player::new(Kind::Socket, GAMELIFT);
    let old = player.send(false);
    thread::scope(|scope| {
        let reader = scope.spawn(|| player.receive(PATIENCE));
        thread::sleep(Duration::from_millis(50));
        player.router.reset().unwrap();
        update(&player.router, &player.json);
        let new = player.send(false);
        assert_ne!(new, old);
        player.relay.send_to(b"new", new).unwrap();
        assert_eq!(reader.join().unwrap().unwrap(), b"new");
    });
}
