//! The edge faces the players. It checks each token and carries the packet over the link, and it holds no sessions.

use std::net::SocketAddr;

use foldhash::HashMap;
use parking_lot::Mutex;
use relaykit_common::clock::Now;
use relaykit_common::config::Rate;
use relaykit_keys::link::{self, Receiver, ReturnPath, Sender, Way};
use relaykit_keys::{Claims, EdgeId, EgressId, Flow, Keys, Mode, PlayerHash, random, token};
use relaykit_proto::wire::{Frame, Packet, Steering};

use crate::limits::Throttle;
use crate::tally::Reason;

/// For so long after its token has expired, a native player can still learn that from the egress.
const EXPIRED_SECONDS: u64 = 300;

/// Each call queues a datagram of `len` bytes, for the edge to fill in.
pub trait Outbox {
    fn for_egress(&mut self, egress: SocketAddr, len: usize) -> Result<&mut [u8], Reason>;
    /// It leaves from the very address that `flow` came in at.
    fn reply(&mut self, flow: Flow, len: usize) -> Result<&mut [u8], Reason>;
}

pub struct Edge {
    id: EdgeId,
    link: Box<Receiver>,
    expired: Mutex<Throttle<PlayerHash>>,
}

impl Default for Edge {
    fn default() -> Self {
        let expired = Throttle::new(Rate::new(4, 8), Rate::new(200, 200)).into();
        Self { id: random(), link: Box::new(Receiver::new(Way::ToEdge)), expired }
    }
}

impl Edge {
    /// Takes a player's datagram, with what its token claims. Each thread has a `sender` of its own.
    pub fn upstream(
        &self,
        now: Now,
        keys: &Keys,
        egresses: &HashMap<EgressId, SocketAddr>,
        (client, claims, datagram): (Flow, &Claims, &[u8]),
        sender: &mut Sender,
        outbox: &mut impl Outbox,
    ) -> Result<(), Reason> {
        if let Some(seconds) = claims.expired_for(now) {
            let frame = Packet::<Steering>::peek_frame(&datagram[token::LEN..]);
            let passes = claims.session.mode == Mode::Native
                && seconds < EXPIRED_SECONDS
                && matches!(frame, Some(Frame::Probe(_)))
                && self.expired.lock().allows(now.steady, claims.session.player);
            if !passes {
                return Err(Reason::TokenExpired);
            }
        }
        let egress = egresses.get(&claims.egress).ok_or(Reason::WrongEgress)?;
        let packet = outbox.for_egress(*egress, link::OVERHEAD + datagram.len())?;
        sender.seal(keys, now, &ReturnPath { edge: self.id, client }, datagram, packet);
        Ok(())
    }

    /// Takes an egress's link packet.
    pub fn downstream(
        &self,
        now: Now,
        keys: &Keys,
        packet: &mut [u8],
        outbox: &mut impl Outbox,
    ) -> Result<(), Reason> {
        let (path, payload) = self.link.open(keys, now, packet)?;
        if path.edge != self.id {
            return Err(Reason::LinkReplayed);
        }
        outbox.reply(path.client, payload.len())?.copy_from_slice(payload);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use relaykit_keys::fixtures::{addr, at, keys};
    use relaykit_proto::wire::{Key, Nonces, Probe, Up};

    use super::*;

    impl Outbox for Vec<(SocketAddr, Vec<u8>)> {
        fn for_egress(&mut self, egress: SocketAddr, len: usize) -> Result<&mut [u8], Reason> {
            self.insert(0, (egress, vec![0; len]));
            Ok(&mut self[0].1)
        }

        fn reply(&mut self, flow: Flow, len: usize) -> Result<&mut [u8], Reason> {
            self.for_egress(flow.remote, len)
        }
    }

    #[test]
    fn a_packet_goes_to_its_token_s_egress_and_the_reply_works_at_this_edge_alone() {
        let (edge, keys, now, mut outbox) = (Edge::default(), keys(), at(1), Vec::new());
        let client = Flow { remote: addr("127.0.0.9:5000"), local: addr("127.0.0.1:7000") };
        let egresses = HashMap::from_iter([(3, addr("10.0.0.3:7100"))]);
        for (egress, outcome) in [(4, Err(Reason::WrongEgress)), (3, Ok(()))] {
            let claims = Claims::plain("ann", addr("10.0.0.5:7777"), egress, u32::MAX);
            let (token, sender) = (claims.seal(&keys), &mut Sender::new(Way::ToEgress));
            assert_eq!(
                edge.upstream(now, &keys, &egresses, (client, &claims, &token), sender, &mut outbox),
                outcome
            );
        }
        let (to, mut packet) = outbox.pop().unwrap();
        assert_eq!((to, outbox.len()), (egresses[&3], 0));

        let (path, _) = Receiver::new(Way::ToEgress).open(&keys, now, &mut packet).unwrap();
        let mut reply = [0; link::OVERHEAD + 4];
        Sender::new(Way::ToEdge).seal(&keys, now, &path, b"pong", &mut reply);
        assert_eq!(
            Edge::default().downstream(now, &keys, &mut reply.clone(), &mut outbox),
            Err(Reason::LinkReplayed)
        );
        assert_eq!(edge.downstream(now, &keys, &mut reply, &mut outbox), Ok(()));
        assert_eq!(outbox, [(client.remote, b"pong".to_vec())]);
    }

    #[test]
    fn of_expired_tokens_only_a_few_native_probes_pass_and_only_for_five_minutes() {
        let (edge, keys, mut probe) = (Edge::default(), keys(), [0; 75]);
        let frame = Frame::Probe(Probe { slot: 0, cookie: [0; 8], nonces: Nonces::default() });
        Key([0; 16]).sign(&Up::default(), Some(frame), &mut probe);
        let client = Flow { remote: addr("127.0.0.9:5000"), local: addr("127.0.0.1:7000") };
        let egresses = HashMap::from_iter([(0, addr("10.0.0.3:7100"))]);
        let passed = |mode, players: u32, packet: &[u8], seconds: u64| {
            let (mut outbox, sender) = (Vec::new(), &mut Sender::new(Way::ToEgress));
            for player in (0..players).cycle().take(1_000) {
                let claims = Claims::new(mode, &player.to_string(), addr("10.0.0.5:7777"), 0, 1_800_000_000);
                let datagram = [&claims.seal(&keys), packet].concat();
                let sent = (client, &claims, &datagram[..]);
                let outcome = edge.upstream(at(seconds * 1_000), &keys, &egresses, sent, sender, &mut outbox);
                assert!(matches!(outcome, Ok(()) | Err(Reason::TokenExpired)));
            }
            outbox.len()
        };
        assert_eq!(passed(Mode::Plain, 1, &probe, 0) + passed(Mode::Native, 1, &[2; 75], 0), 0);
        assert_eq!([0, 1].map(|seconds| passed(Mode::Native, 1, &probe, seconds)), [8, 4]);
        assert_eq!([299, 310].map(|seconds| passed(Mode::Native, 1_000, &probe, seconds)), [200, 0]);
    }
}
