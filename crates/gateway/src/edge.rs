//! The edge faces the players. It checks each token and carries the packet over the link, and it holds no sessions.

use std::net::SocketAddr;

use foldhash::HashMap;
use relaykit_common::clock::Now;
use relaykit_keys::link::{self, Receiver, ReturnPath, Sender, Way};
use relaykit_keys::{EdgeId, EgressId, Flow, Keys, random, token};

use crate::tally::Reason;

/// Each call queues a datagram of `len` bytes, for the edge to fill in.
pub trait Outbox {
    fn for_egress(&mut self, egress: SocketAddr, len: usize) -> Result<&mut [u8], Reason>;
    /// It leaves from the very address that `flow` came in at.
    fn reply(&mut self, flow: Flow, len: usize) -> Result<&mut [u8], Reason>;
}

pub struct Edge {
    id: EdgeId,
    link: Box<Receiver>,
}

impl Default for Edge {
    fn default() -> Self {
        Self { id: random(), link: Box::new(Receiver::new(Way::ToEdge)) }
    }
}

impl Edge {
    /// Takes a player's datagram. Each thread has a `sender` of its own.
    pub fn upstream(
        &self,
        now: Now,
        keys: &Keys,
        egresses: &HashMap<EgressId, SocketAddr>,
        (client, datagram): (Flow, &[u8]),
        sender: &mut Sender,
        outbox: &mut impl Outbox,
    ) -> Result<(), Reason> {
        let (claims, _) = token::open(keys, now, datagram)?;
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
    use relaykit_keys::Claims;
    use relaykit_keys::fixtures::{addr, at, keys};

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
            let token = Claims::plain("ann", addr("10.0.0.5:7777"), egress, u32::MAX).seal(&keys);
            let sender = &mut Sender::new(Way::ToEgress);
            assert_eq!(edge.upstream(now, &keys, &egresses, (client, &token), sender, &mut outbox), outcome);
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
}
