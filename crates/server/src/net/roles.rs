//! What each kind of process does with a datagram.

use std::net::SocketAddr;

use parking_lot::Mutex;

use super::SessionSocket;
use super::batch::BATCH;
use super::sockets::Ports;
use crate::beacon::Beacon;
use crate::egress::{Egress, Handle, Path, Players, Replies, Upstream};
use crate::keys::{Keys, random};
use crate::link::{self, EdgeId, Receiver, Route, Sender, Way, heartbeat};
use crate::ops::Settings;
use crate::tally::{Direction, Reason, Tally};
use crate::token::{self, Mode};
use crate::{Flow, Now};

/// The state that a process's workers share.
pub enum Role {
    Gateway(Egress<SessionSocket>),
    Edge(Edge),
    Egress(Egress<SessionSocket>, Box<Receiver>),
    Beacon(Mutex<Beacon>),
}

pub struct Edge {
    id: EdgeId,
    link: Box<Receiver>,
}

impl Edge {
    pub fn new() -> Self {
        Self { id: random(), link: Box::new(Receiver::new(Way::ToEdge)) }
    }
}

/// What a worker lends to the handling of one datagram.
pub(super) struct Turn<'a> {
    pub now: Now,
    pub settings: &'a Settings,
    pub ports: &'a mut Ports,
    pub sender: &'a mut Sender,
    pub tally: &'a mut Tally,
    pub connect: &'a dyn Fn(SocketAddr, Handle) -> Option<SessionSocket>,
}

impl Role {
    pub fn egress(&self) -> Option<&Egress<SessionSocket>> {
        match self {
            Self::Gateway(egress) | Self::Egress(egress, _) => Some(egress),
            Self::Edge(_) | Self::Beacon(_) => None,
        }
    }

    /// Handles a datagram that came in by a port that sends in the direction `by`.
    pub(super) fn receive(
        &self,
        turn: &mut Turn,
        by: Direction,
        flow: Flow,
        bytes: &mut [u8],
    ) -> Result<(), Reason> {
        match self {
            Self::Gateway(egress) => turn.pass_to_server(egress, Path { client: flow, link: None }, bytes),
            Self::Edge(edge) if by == Direction::Downstream => turn.pass_to_egress(edge, flow, bytes),
            Self::Edge(edge) => {
                let (route, payload) = edge.link.open(turn.keys(), turn.now, bytes)?;
                if route.edge != edge.id {
                    return Err(Reason::LinkReplayed);
                }
                turn.reply(Path { client: route.client, link: None }, payload)
            }
            Self::Egress(egress, link) => {
                let (route, datagram) = link.open(turn.keys(), turn.now, bytes)?;
                let path = Path { client: route.client, link: Some((route.edge, flow)) };
                match heartbeat::read(&route, datagram) {
                    None => turn.pass_to_server(egress, path, datagram),
                    Some(id) if id == egress.id => turn.answer_heartbeat(path, datagram),
                    Some(_) => Err(Reason::WrongEgress),
                }
            }
            Self::Beacon(beacon) => {
                beacon.lock().admit(turn.now.steady, &turn.settings.config.beacon, flow, bytes)?;
                turn.reply(Path { client: flow, link: None }, bytes)
            }
        }
    }
}

impl<'a> Turn<'a> {
    fn keys(&self) -> &'a Keys {
        self.settings.keys.as_ref().expect("only a beacon has no keys, and it needs none")
    }

    fn pass_to_server(
        &mut self,
        egress: &Egress<SessionSocket>,
        path: Path,
        datagram: &[u8],
    ) -> Result<(), Reason> {
        let (keys, now, config) = (self.keys(), self.now.steady, &self.settings.config);
        let (claims, payload) = token::open(keys, self.now, datagram)?;
        let packet = Upstream { claims, path, payload };
        match claims.mode {
            Mode::Plain => egress.upstream(now, config, packet, self.connect, self.tally),
            Mode::Native => {
                let session_key = || token::session_key(keys, datagram).expect("its key has just opened it");
                egress.native_upstream(now, config, packet, session_key, self.connect, self)
            }
        }
    }

    /// Handles a datagram from a session's game server.
    pub fn pass_to_player(
        &mut self,
        replies: &mut Replies<SessionSocket>,
        datagram: &[u8],
    ) -> Result<(), Reason> {
        let (now, config) = (self.now.steady, &self.settings.config);
        let drops = replies.socket().drops_after_reading(datagram.len());
        replies.note_overflow(config, drops, self.tally);
        if replies.is_native() {
            return replies.pass_native(now, config, datagram, self);
        }
        let payload = replies.admit(now, config, datagram, self.tally)?;
        self.reply(replies.path(), payload)
    }

    fn pass_to_egress(&mut self, edge: &Edge, client: Flow, datagram: &[u8]) -> Result<(), Reason> {
        let keys = self.keys();
        let (claims, _) = token::open(keys, self.now, datagram)?;
        let egress = self.settings.egresses.get(&claims.egress).ok_or(Reason::WrongEgress)?;
        let packet = self.ports.forward(*egress, link::OVERHEAD + datagram.len())?;
        self.sender.seal(keys, self.now, &Route { edge: edge.id, client }, datagram, packet);
        Ok(())
    }

    /// Sent by itself, so that the metrics count only the players' packets.
    fn answer_heartbeat(&mut self, path: Path, body: &[u8]) -> Result<(), Reason> {
        self.ports.make_room(BATCH, self.tally);
        self.reply(path, body)?;
        self.ports.make_room(BATCH, &mut Tally::default());
        Ok(())
    }

    fn reply(&mut self, path: Path, payload: &[u8]) -> Result<(), Reason> {
        // A native session may have used up the room that the worker made.
        self.ports.make_room(1, self.tally);
        match path.link {
            None => self.ports.reply(path.client, payload.len())?.copy_from_slice(payload),
            Some((edge, flow)) => {
                let keys = self.keys();
                let packet = self.ports.reply(flow, link::OVERHEAD + payload.len())?;
                self.sender.seal(keys, self.now, &Route { edge, client: path.client }, payload, packet);
            }
        }
        Ok(())
    }
}

impl Players for Turn<'_> {
    fn send(&mut self, path: &Path, datagram: &[u8]) {
        let outcome = self.reply(*path, datagram);
        self.tally.note(outcome);
    }

    fn flush(&mut self) {
        self.ports.make_room(BATCH, self.tally);
    }

    fn tally(&mut self) -> &mut Tally {
        self.tally
    }
}
