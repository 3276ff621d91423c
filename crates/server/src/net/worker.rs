//! The I/O loop. Each worker has a socket on every listening address, and reads for the sessions that it opened.
//! It has no timers, and never logs.

use std::io::{self, ErrorKind};
use std::net::UdpSocket;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use super::batch::{BATCH, Inbox, SLOT};
use super::calls::Calls;
use super::roles::{Role, Turn};
use super::session_socket::{self, SessionSocket};
use super::sockets::Ports;
use crate::egress::Handle;
use crate::link::{Sender, Way};
use crate::ops::Process;
use crate::tally::{Direction, Reason, Tally};

/// A turn reads one datagram from each of up to a batch of sessions. A listener gets more: it carries as much as all
/// the sessions together, and has far less buffer than they do.
const BATCHES_PER_TURN: usize = 4;
/// Marks an event as a port's, with its index. Any other holds a session's handle.
const PORT: u64 = 1 << 63;

pub struct Worker {
    epoll: Epoll,
    listeners: Vec<UdpSocket>,
    links: Vec<UdpSocket>,
    to_servers: Calls,
    from_servers: Calls,
}

impl Worker {
    /// `links` are an edge's sockets toward its egresses.
    pub fn new(listeners: Vec<UdpSocket>, links: Vec<UdpSocket>) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        for (socket, index) in listeners.iter().chain(&links).zip(0..) {
            epoll.add(socket, EpollEvent::new(EpollFlags::EPOLLIN, PORT | index))?;
        }
        Ok(Self {
            epoll,
            listeners,
            links,
            to_servers: Calls::one_by_one(),
            from_servers: Calls::one_by_one(),
        })
    }

    /// It works without, at more CPU a packet.
    pub fn use_io_uring(&mut self) -> io::Result<()> {
        (self.to_servers, self.from_servers) = (Calls::with_io_uring()?, Calls::with_io_uring()?);
        Ok(())
    }

    /// Returns only on an error that leaves it unable to work.
    pub fn run(self, process: &Process, index: usize) -> io::Result<()> {
        let Self { epoll, listeners, links, to_servers, mut from_servers } = self;
        session_socket::defer_sends(to_servers);
        let mut ports = Ports::default();
        listeners.into_iter().try_for_each(|socket| ports.add(socket, Direction::Downstream))?;
        links.into_iter().try_for_each(|socket| ports.add(socket, Direction::Upstream))?;
        let mut sender =
            Sender::new(if let Role::Edge(_) = process.role { Way::ToEgress } else { Way::ToEdge });
        let connect = |server, handle: Handle| {
            let watched = SessionSocket::connect(server).and_then(|session| {
                epoll.add(&session.socket, EpollEvent::new(EpollFlags::EPOLLIN, handle.0 as u64))?;
                Ok(session)
            });
            watched.map_err(|error| *process.socket_error.lock() = Some(error)).ok()
        };
        let (mut inbox, mut tally, mut events) =
            (Inbox::new(), Tally::default(), [EpollEvent::empty(); BATCH]);
        let mut sessions = Vec::with_capacity(BATCH);

        loop {
            let count = match epoll.wait(&mut events, EpollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                result => result?,
            };
            let (now, settings) = (process.clock.now(), process.settings.load());
            let (ports, sender) = (&mut ports, &mut sender);
            let mut turn =
                Turn { now, settings: &settings, ports, sender, tally: &mut tally, connect: &connect };
            for event in &events[..count] {
                match event.data() {
                    data if data & PORT != 0 => {
                        read_port(process, &mut turn, &mut inbox, (data ^ PORT) as usize)
                    }
                    data => sessions.push(Handle(data as usize)),
                }
            }
            read_sessions(&process.role, &mut turn, &mut from_servers, &mut sessions);
            // When more is ready than a turn takes, a listener would queue behind every session, and overflow.
            if count == BATCH {
                (0..turn.ports.0.len()).for_each(|port| read_port(process, &mut turn, &mut inbox, port));
            }
            turn.ports.make_room(BATCH, turn.tally);
            process.metrics.absorb(&mut tally);
            process.load.worked(index, process.clock.steady().saturating_sub(now.steady));
        }
    }
}

fn read_port(process: &Process, turn: &mut Turn, inbox: &mut Inbox, index: usize) {
    for _ in 0..BATCHES_PER_TURN {
        let port = &turn.ports.0[index];
        let (count, bound, direction) = (inbox.receive(&port.socket, BATCH), port.bound, port.direction);
        turn.ports.make_room(count, turn.tally);
        for received in 0..count {
            let flow = inbox.flow(received, bound);
            let outcome = match inbox.datagram(received) {
                cut_off if cut_off.len() == SLOT => Err(Reason::Oversize),
                datagram => process.role.receive(turn, direction, flow, datagram),
            };
            turn.tally.note(outcome);
        }
        session_socket::flush(turn.tally);
        if count < BATCH {
            break;
        }
        turn.now = process.clock.now();
    }
}

/// Takes one datagram from each session in `ready`, and empties it.
fn read_sessions(role: &Role, turn: &mut Turn, calls: &mut Calls, ready: &mut Vec<Handle>) {
    let Some(egress) = role.egress() else { return };
    ready.retain(|&handle| {
        egress.replies(handle).map(|replies| calls.receive(&replies.socket().socket)).is_some()
    });
    for ((call, datagram), handle) in calls.run().zip(ready.drain(..)) {
        if let Some(error) = call.error {
            // Any other is the network's answer to a packet that the session sent.
            if error != ErrorKind::WouldBlock {
                turn.tally.dropped(Reason::ServerUnreachable);
            }
            continue;
        }
        // Before the lock is taken, so that no other worker waits for a whole batch to be sent.
        turn.ports.make_room(1, turn.tally);
        // The session may have ended meanwhile, and another have its handle.
        let replies =
            egress.replies(handle).filter(|replies| Arc::ptr_eq(&replies.socket().socket, &call.socket));
        let Some(mut replies) = replies else { continue };
        let outcome = turn.pass_to_player(&mut replies, datagram);
        turn.tally.note(outcome);
    }
}
