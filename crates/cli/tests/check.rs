//! `relaykit-cli check`, with the lab's egress behind a path that the test controls.

use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::time::Duration;

use relaykit_lab::{Lab, LabConfig, NetworkConfig, Server};
use relaykit_proto::wire::{Frame, Packet, Steering};
use serde_json::Value;

/// Where a packet has its version, in the upper four bits.
const VERSION_AT: usize = 12;

/// The exit code and the result. `passes` gets each packet on its way up, without the token.
fn check(passes: impl Fn(&mut [u8]) -> bool) -> (Option<i32>, Value) {
    let network = NetworkConfig { native: true, relays: 1, ..NetworkConfig::default() };
    let lab = Lab::start(LabConfig { network, server: Server::Echo, ..LabConfig::default() }).unwrap();
    let (path, relay) = (UdpSocket::bind("127.0.0.1:0").unwrap(), lab.endpoints()[0]);
    path.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    let mut details: Value = serde_json::from_str(&lab.details_json()).unwrap();
    details["PlayerConnectionDetails"][0]["Endpoints"][0]["Port"] = path.local_addr().unwrap().port().into();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, details.to_string()).unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_relaykit-cli"));
    command.args(["check", "--json", "--details"]).arg(file.path());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut client, mut buffer) = (None, [0; 2048]);
    while child.try_wait().unwrap().is_none() {
        let Ok((len, from)) = path.recv_from(&mut buffer) else { continue };
        if from == relay {
            path.send_to(&buffer[..len], client.unwrap()).unwrap();
        } else if passes(&mut buffer[lab.token(0).len()..len]) {
            client = Some(from);
            path.send_to(&buffer[..len], relay).unwrap();
        }
    }
    let output = child.wait_with_output().unwrap();
    (output.status.code(), serde_json::from_slice::<Value>(&output.stdout).unwrap()["result"].take())
}

#[test]
fn a_good_path_passes() {
    assert_eq!(check(|_| true), (Some(0), "ok".into()));
}

#[test]
fn a_path_that_drops_queries_fails() {
    let outcome = check(|packet| !matches!(Packet::<Steering>::peek_frame(packet), Some(Frame::Query(_))));
    assert_eq!(outcome, (Some(1), "query_lost".into()));
}

#[test]
fn an_egress_of_another_version_is_named() {
    let outcome = check(|packet| {
        packet[VERSION_AT] += 1 << 4;
        true
    });
    assert_eq!(outcome, (Some(1), "other_version".into()));
}
