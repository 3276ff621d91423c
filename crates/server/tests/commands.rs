//! The program as an operator meets it: its commands, its files, and its sockets on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use relaykit_proto::wire::MAX_PAYLOAD;
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

/// A folder with a key file called `key`, and the processes that run in it.
struct Machine {
    folder: TempDir,
    children: Vec<Child>,
}

impl Machine {
    fn new() -> Self {
        // The secrets that tests write must be private.
        nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
        let host = Self { folder: TempDir::new().unwrap(), children: Vec::new() };
        assert_eq!(host.run("keygen --out key"), (0, String::new()));
        host
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_relaykit-server"));
        command.args(line.split(' ')).current_dir(&self.folder);
        command
    }

    /// The exit code, with stdout after a success and stderr after a failure.
    fn run(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        let text = if output.status.success() { output.stdout } else { output.stderr };
        (output.status.code().unwrap(), String::from_utf8(text).unwrap())
    }

    /// Returns the addresses of the ready line: the listeners, and then any for metrics.
    fn start(&mut self, line: &str) -> Vec<SocketAddr> {
        let mut child = self.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let stdout = child.stdout.take().unwrap();
        self.children.push(child);
        let ready: Value =
            serde_json::from_str(&BufReader::new(stdout).lines().next().unwrap().unwrap()).unwrap();
        let addresses = ready["listen"].as_array().unwrap().iter().chain([&ready["metrics"]]);
        addresses.filter_map(Value::as_str).map(|text| text.parse().unwrap()).collect()
    }

    /// A gateway, one without io_uring, and an edge before an egress. Each listens as `flags` say.
    fn every_kind(&mut self, flags: &str) -> [Vec<SocketAddr>; 3] {
        let lane = std::env::var_os("RELAYKIT_OWN_NETWORK").is_some();
        let write = |name, setting| {
            fs::write(
                self.folder.path().join(name),
                format!("version = 1\n[runtime]\nlane = {lane}\n{setting}"),
            )
            .unwrap()
        };
        write("plain", "io_uring = false");
        write("config", "workers = 4");
        let plain = self.start(&format!("gateway --key-file key --config plain {flags}"));
        let files = "--key-file key --config config";
        let egress = self.start(&format!("egress {files} --listen 0.0.0.0:0"))[0].port();
        let edge = format!("edge {files} {flags} --egress 127.0.0.3:{egress}");
        [self.start(&format!("gateway {files} {flags}")), plain, self.start(&edge)]
    }

    fn token(&self, server: &UdpSocket) -> Vec<u8> {
        let server = server.local_addr().unwrap();
        let (_, json) = self.run(&format!(
            "token --plain --key-file key --server {server} --endpoint 127.0.0.1:1 --player a"
        ));
        let details: Value = serde_json::from_str(&json).unwrap();
        BASE64_STANDARD
            .decode(details["PlayerConnectionDetails"][0]["PlayerGatewayToken"].as_str().unwrap())
            .unwrap()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for child in &mut self.children {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

fn socket(address: &str) -> UdpSocket {
    let socket = UdpSocket::bind(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut bytes = [0; 2 * MAX_PAYLOAD];
    let (len, from) = socket.recv_from(&mut bytes).unwrap();
    (bytes[..len].to_vec(), from)
}

/// Sends `payload` there and back. Returns the address that the server saw.
fn round_trip(
    client: &UdpSocket,
    relay: SocketAddr,
    token: &[u8],
    payload: &[u8],
    server: &UdpSocket,
) -> SocketAddr {
    client.send_to(&[token, payload].concat(), relay).unwrap();
    let (bytes, player) = receive(server);
    assert_eq!(bytes, payload);
    server.send_to(payload, player).unwrap();
    assert_eq!(receive(client), (bytes, relay));
    player
}

#[test]
fn keygen_writes_a_private_file_and_never_overwrites() {
    let host = Machine::new();
    let path = host.folder.path().join("key");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let key = fs::read(&path).unwrap();
    let (code, message) = host.run("keygen --out key");
    assert!(code == 1 && message.contains("never overwritten"), "{message}");
    assert!(message.contains("`keygen --help`") && host.run("keygen --help").1.contains("To rotate"));
    assert_eq!(fs::read(&path).unwrap(), key);
}

#[test]
fn token_prints_the_shape_of_aws_without_the_server() {
    let flags = "--server 10.0.0.5:7777 --endpoint 127.0.0.1:1 --endpoint [::1]:2 --player a --player \"b\"";
    let (_, text) = Machine::new().run(&format!("token --key-file key {flags}"));
    assert!(!text.contains("10.0.0.5"));
    let details = &serde_json::from_str::<Value>(&text).unwrap()["PlayerConnectionDetails"][1];
    assert_eq!(details["PlayerId"], "\"b\"");
    assert_eq!(
        details["Endpoints"],
        json!([{"IpAddress": "127.0.0.1", "Port": 1}, {"IpAddress": "::1", "Port": 2}])
    );
    assert!(details["Expiration"].is_u64());
}

#[test]
fn token_is_native_unless_plain_is_asked_for() {
    let host = Machine::new();
    let token = "token --key-file key --server 127.0.0.1:1 --endpoint 127.0.0.1:2 --player a";
    for (flag, native) in [("", true), (" --native", true), (" --plain", false)] {
        let (code, text) = host.run(&format!("{token}{flag}"));
        assert_eq!((code, text.contains("SessionKey")), (0, native), "{flag}");
    }
    assert_eq!(host.run(&format!("{token} --native --plain")).0, 2);
    assert!(!host.run("token --help").1.contains("--native"));
}

#[test]
fn token_warns_on_stderr_of_a_short_life() {
    let host = Machine::new();
    let warnings = |ttl: u32| {
        let flags = "--key-file key --server 127.0.0.1:1 --endpoint 127.0.0.1:2 --player a";
        let output = host.command(&format!("token {flags} --ttl {ttl}")).output().unwrap();
        assert!(output.status.success() && serde_json::from_slice::<Value>(&output.stdout).is_ok());
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(warnings(75), "");
    let text = warnings(74);
    assert!(text.contains("--ttl is 74") && text.lines().count() == 1, "{text}");
}

#[test]
fn an_edge_warns_of_a_whole_key() {
    let host = Machine::new();
    assert_eq!(host.run("edge-key --key-file key --out edge.key"), (0, String::new()));
    for (file, warns) in [("key", true), ("edge.key", false)] {
        let line = format!("edge --key-file {file} --egress 127.0.0.1:1 --check");
        let output = host.command(&line).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.success(), log.contains("holds a whole key")), (true, warns), "{log}");
    }
}

#[test]
fn bad_usage_exits_2_and_a_failure_1() {
    let mut host = Machine::new();
    fs::write(host.folder.path().join("bad"), "version = 1\n\nworkres = 2").unwrap();
    assert_eq!(host.run("edge-key --key-file key --out edge.key"), (0, String::new()));
    let taken = host.start("beacon --listen 127.0.0.1:0")[0];
    let (token, edge) = ("token --key-file key --endpoint 127.0.0.1:1 --player a", "edge --key-file key");
    for (line, code, cause) in [
        (format!("{token} --server localhost"), 2, "such as 10.0.0.5:7777"),
        (format!("{token} --server 0.0.0.0:1"), 2, "can't be sent there"),
        (format!("{token} --server 127.0.0.1:1 --ttl 0"), 2, "--ttl"),
        (format!("{edge} --listen 127.0.0.1:0"), 2, "--egress"),
        (
            format!("{edge} --listen 127.0.0.1:0 --egress 127.0.0.1:1 --egress 0=127.0.0.1:2"),
            1,
            "named twice",
        ),
        ("gateway --key-file none --listen 127.0.0.1:0".into(), 1, "key file none"),
        ("beacon --listen 127.0.0.1:0 --config bad".into(), 1, "line 3: unknown field `workres`"),
        ("gateway --key-file key".into(), 2, "--listen"),
        ("gateway --key-file key --config bad --check".into(), 1, "line 3: unknown field `workres`"),
        ("egress --key-file bad --check".into(), 1, "key file bad"),
        (format!("egress --key-file key --listen {taken}"), 1, "cannot listen"),
        ("edge-key --key-file key --out key".into(), 1, "never overwritten"),
        ("edge-key --key-file key --out bad".into(), 1, "never overwritten"),
        ("edge-key --key-file bad --out other".into(), 1, "key file bad"),
        ("egress --key-file edge.key --check".into(), 1, "serves an edge alone"),
        ("gateway --key-file edge.key --check".into(), 1, "serves an edge alone"),
        (token.replace("file key", "file edge.key") + " --server 127.0.0.1:1", 1, "serves an edge alone"),
    ] {
        let (exited, message) = host.run(&line);
        assert!(exited == code && message.contains(cause), "{line}: {exited}, {message}");
    }
}

#[test]
fn a_check_warns_of_risky_files_and_opens_no_socket() {
    let (host, taken) = (Machine::new(), socket("127.0.0.1:0"));
    let line =
        format!("gateway --key-file key --config config --listen {} --check", taken.local_addr().unwrap());
    let warnings = |config: &str| {
        fs::write(host.folder.path().join("config"), format!("version = 1\n{config}")).unwrap();
        let output = host.command(&line).output().unwrap();
        assert!(output.status.success() && output.stdout == b"ok\n", "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(warnings(""), "");
    assert!(warnings("sessions.allowed_networks = []").contains("allowed_networks is empty"));
}

#[test]
fn a_wildcard_replies_from_the_address_sent_to_and_the_session_stays_one() {
    let mut host = Machine::new();
    for listeners in host.every_kind("--listen 0.0.0.0:0 --listen 127.0.0.9:0") {
        let server = socket("127.0.0.1:0");
        let token = host.token(&server);
        let wildcard = |last| SocketAddr::from(([127, 0, 0, last], listeners[0].port()));
        // New client ports land on different workers.
        let relays = [wildcard(2), wildcard(5), listeners[1]].repeat(8);
        let seen: Vec<_> = relays
            .iter()
            .map(|&relay| round_trip(&socket("127.0.0.1:0"), relay, &token, b"move", &server))
            .collect();
        assert_eq!(seen, [seen[0]; 24]);
    }
}

#[test]
fn players_and_servers_may_use_either_family() {
    if UdpSocket::bind("[::1]:0").is_err() {
        return eprintln!("skipped: this host has no IPv6");
    }
    let mut host = Machine::new();
    for listeners in host.every_kind("--listen [::]:0 --listen 127.0.0.1:0") {
        let by_ipv6 = format!("[::1]:{}", listeners[0].port()).parse().unwrap();
        for server in ["[::1]:0", "127.0.0.1:0"].map(socket) {
            let token = host.token(&server);
            let seen = round_trip(&socket("[::1]:0"), by_ipv6, &token, b"six", &server);
            assert_eq!(round_trip(&socket("127.0.0.1:0"), listeners[1], &token, b"four", &server), seen);
        }
    }
}

#[test]
fn every_size_up_to_the_limit_passes_and_nothing_else_does() {
    let mut host = Machine::new();
    for listeners in host.every_kind("--listen 127.0.0.1:0") {
        let [client, server, stranger] = ["127.0.0.1:0"; 3].map(socket);
        let (token, relay) = (host.token(&server), listeners[0]);
        let player = round_trip(&client, relay, &token, b"", &server);
        // Had any of these passed, it would be received before the next round trip.
        for len in [MAX_PAYLOAD + 1, 2 * MAX_PAYLOAD] {
            client.send_to(&[token.clone(), vec![1; len]].concat(), relay).unwrap();
            server.send_to(&vec![1; len], player).unwrap();
        }
        client.send_to(&token[..71], relay).unwrap();
        client.send_to(&[&token[..71], &[!token[71]]].concat(), relay).unwrap();
        stranger.send_to(b"not from the server", player).unwrap();
        for len in [1, 1400, MAX_PAYLOAD] {
            round_trip(&client, relay, &token, &vec![2; len], &server);
        }
    }
}

#[test]
fn a_beacon_echoes_and_http_outlasts_a_silent_client() {
    let mut host = Machine::new();
    let [beacon, http] = host.start("beacon --listen 127.0.0.1:0 --metrics 127.0.0.1:0")[..] else {
        panic!()
    };
    let client = socket("127.0.0.1:0");
    client.send_to(&[0; 300], beacon).unwrap();
    client.send_to(b"ping", beacon).unwrap();
    assert_eq!(receive(&client), (b"ping".to_vec(), beacon));

    // More than it keeps open.
    let _silent = [(); 40].map(|()| TcpStream::connect(http).unwrap());
    for (request, status) in
        [("GET /healthz", 200), ("HEAD /readyz?x", 200), ("GET /", 404), ("POST /metrics", 405), ("\0", 400)]
    {
        let mut stream = TcpStream::connect(http).unwrap();
        stream.write_all(format!("{request} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        // Shorter than the time that the silent clients get.
        stream.set_read_timeout(Some(Duration::from_secs(9))).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{request}: {response}");
    }
}
