//! The gateway's real half of one native session, with an echo server behind it and no sockets.
//! benches/hot_path uses it too.

use std::collections::VecDeque;

use relaykit_proto::server::{Acceptor, Attempt, Limits, Session};
use relaykit_proto::wire::{Class, Key, Packet, Up};

/// The client's `SessionKey` must be sixteen zero bytes, and its token as long as the gateway's.
const KEY: Key = Key([0; 16]);
const TOKEN_LEN: usize = 72;

pub struct Egress {
    acceptor: Acceptor,
    session: Option<Session<u16>>,
    /// Each with the port of its relay.
    pub replies: VecDeque<(u16, Vec<u8>)>,
}

impl Egress {
    /// Another `secret` is a restart.
    pub fn new(secret: u8) -> Self {
        Self { acceptor: Acceptor::new([secret; 16]), session: None, replies: VecDeque::new() }
    }

    /// Takes a client's datagram, by way of the relay at `port`.
    pub fn receive(&mut self, now_us: u64, port: u16, datagram: &[u8]) {
        let packet = Packet::<Up>::parse(&datagram[TOKEN_LEN..]).unwrap();
        let transmit = &mut |port: &u16, header: &[u8], payload: &[u8]| {
            self.replies.push_back((*port, [header, payload].concat()));
        };
        if !self.session.as_ref().is_some_and(|session| session.owns(&packet.header)) {
            let attempt =
                Attempt { packet: &packet, path: port, id: b"player", holder: self.session.as_ref() };
            match self.acceptor.answer(now_us, &Limits::DEFAULT, attempt, || KEY, transmit) {
                Ok(Some(opened)) => self.session = Some(opened),
                _ => return,
            }
        }
        let session = self.session.as_mut().unwrap();
        if let Ok(Some(payload)) = session.upstream(now_us, port, &packet, transmit) {
            session.downstream(now_us, &Limits::DEFAULT, (Class::Normal, payload), transmit);
        }
        session.tick(now_us, usize::MAX, transmit);
    }
}
