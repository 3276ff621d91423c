//! An attacker on the link, who delays, repeats, alters and reflects packets while either end restarts. Nothing is
//! delivered twice or altered, and a fresh packet always gets through.

#![no_main]

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use arbitrary::Arbitrary;
use relaykit_common::clock::Now;
use relaykit_keys::Flow;
use relaykit_keys::Keys;
use relaykit_keys::link::{OVERHEAD, Receiver, ReturnPath, Sender, Way};

static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::parse(&Keys::generate()).unwrap());
static EDGE_KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::parse_for_edge(&KEYS.edge_file()).unwrap());

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Send { at_once: bool, edge: [u8; 4], ends: [(IpAddr, u16); 2], body: &'a [u8] },
    Deliver(u8),
    Reflect(u8),
    Flip { packet: u8, at: u16, bits: u8 },
    Splice { packet: u8, kept: u8, bytes: &'a [u8] },
    Lose(u8),
    Wait(u16),
    RestartSender,
    RestartReceiver,
}

struct Sent<'a> {
    packet: Vec<u8>,
    route: ReturnPath,
    body: &'a [u8],
    delivered: bool,
}

struct Link<'a> {
    now: Now,
    receiver: Receiver,
    sent: Vec<Sent<'a>>,
}

impl Link<'_> {
    fn deliver(&mut self, packet: &[u8]) -> bool {
        let mut copy = packet.to_vec();
        let Ok(opened) = self.receiver.open(&KEYS, self.now, &mut copy) else { return false };
        let sent = self.sent.iter_mut().find(|sent| sent.packet == packet).expect("a forgery opened");
        assert_eq!(opened, (sent.route, sent.body));
        assert!(!std::mem::replace(&mut sent.delivered, true), "delivered twice");
        true
    }

    fn recorded(&self, index: u8) -> Vec<u8> {
        self.sent.get(usize::from(index) % self.sent.len().max(1)).map_or(vec![0], |sent| sent.packet.clone())
    }

    fn wait(&mut self, millis: u16) {
        self.now.steady += Duration::from_millis(millis.into());
        self.now.unix += Duration::from_millis(millis.into());
    }
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let now = Now { steady: Duration::ZERO, unix: Duration::from_secs(1_800_000_000) };
    let mut link = Link { now, receiver: Receiver::new(Way::ToEgress), sent: Vec::new() };
    let (mut sender, edge_end) = (Sender::new(Way::ToEgress), Receiver::new(Way::ToEdge));
    for step in steps.into_iter().take(200) {
        match step {
            Step::Send { at_once, edge, ends, body } => {
                let [remote, local] = ends.map(|(ip, port)| SocketAddr::new(ip.to_canonical(), port));
                let route = ReturnPath { edge, client: Flow { remote, local } };
                let mut packet = vec![0; OVERHEAD + body.len()];
                sender.seal(&EDGE_KEYS, link.now, &route, body, &mut packet);
                link.sent.push(Sent { packet: packet.clone(), route, body, delivered: false });
                assert!(!at_once || link.deliver(&packet), "a fresh packet was refused");
            }
            Step::Deliver(packet) => _ = link.deliver(&link.recorded(packet)),
            Step::Reflect(packet) => {
                assert!(edge_end.open(&EDGE_KEYS, link.now, &mut link.recorded(packet)).is_err())
            }
            Step::Flip { packet, at, bits } => {
                let mut packet = link.recorded(packet);
                let at = usize::from(at) % packet.len();
                packet[at] ^= bits;
                link.deliver(&packet);
            }
            Step::Splice { packet, kept, bytes } => {
                let mut packet = link.recorded(packet);
                packet.truncate(kept.into());
                link.deliver(&[&packet, bytes].concat());
            }
            Step::Lose(count) => {
                let Some(&Sent { route, .. }) = link.sent.last() else { continue };
                (0..count).for_each(|_| sender.seal(&EDGE_KEYS, link.now, &route, &[], &mut [0; OVERHEAD]));
            }
            Step::Wait(millis) => link.wait(millis),
            Step::RestartSender => sender = Sender::new(Way::ToEgress),
            Step::RestartReceiver => {
                link.wait(1);
                (link.now.steady, link.receiver) = (Duration::ZERO, Receiver::new(Way::ToEgress));
            }
        }
    }
});
