//! The I/O loop. Each worker has a socket on every listening address, and reads for the sessions that it opened.
//! It has no timers, and never logs.

use std::io::{self, ErrorKind};
use std::net::UdpSocket;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use relaykit_keys::link::Way;

use super::batch::{BATCH, Inbox, SLOT};
use super::calls::Calls;
use super::lane::Lane;
use super::node::Node;
use super::outbox::{Queues, SocketOutbox};
use super::role::Role;
use super::sockets::Ports;
use crate::class::Direction;
use crate::egress::Handle;
use crate::tally::Reason;

/// One pass of the loop reads one datagram from each of up to a batch of sessions. A listener gets more: it carries
/// as much as all the sessions together, and has far less buffer than they do.
const BATCHES_PER_PASS: usize = 4;
/// How long a source may wait for its place in the players' lane, while the newcomers' socket is never empty.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// Marks an event as a port's, with its index. Any other holds a session's handle.
const PORT: u64 = 1 << 63;

pub struct Worker {
    epoll: Epoll,
    /// Lane by lane, the players' last.
    listeners: Vec<(Lane, UdpSocket)>,
    links: Vec<UdpSocket>,
    to_servers: Calls,
    from_servers: Calls,
}

impl Worker {
    /// `links` are an edge's sockets toward its egresses.
    pub fn new(listeners: Vec<(Lane, UdpSocket)>, links: Vec<UdpSocket>) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        for (socket, index) in listeners.iter().map(|(_, socket)| socket).chain(&links).zip(0..) {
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
    pub fn run(self, node: &Node, index: usize) -> io::Result<()> {
        let Self { epoll, listeners, links, to_servers, mut from_servers } = self;
        let mut ports = Ports::default();
        let mut strangers = Strangers::new(&listeners);
        listeners.into_iter().try_for_each(|(_, socket)| ports.add(socket, Direction::Downstream))?;
        links.into_iter().try_for_each(|socket| ports.add(socket, Direction::Upstream))?;
        let way = if let Role::Edge(_) = node.role { Way::ToEgress } else { Way::ToEdge };
        let mut queues = Queues::new(ports, way, to_servers);
        let (mut inbox, mut events) = (Inbox::new(), [EpollEvent::empty(); BATCH]);
        let mut sessions = Vec::with_capacity(BATCH);

        loop {
            let timeout = if queues.changes.is_empty() { EpollTimeout::NONE } else { EpollTimeout::ZERO };
            let count = match epoll.wait(&mut events, timeout) {
                Err(Errno::EINTR) => continue,
                result => result?,
            };
            let (now, settings) = (node.clock.now(), node.settings.load());
            let mut outbox =
                SocketOutbox { now, settings: &settings, queues: &mut queues, node, epoll: Some(&epoll) };
            let ready = events[..count].iter().filter_map(|event| event.data().checked_sub(PORT));
            let ready = ready.map(|port| port as usize);
            strangers.serve(&mut outbox, &mut inbox, ready.clone());

            // A flood's time is no load, since shedding replies would not end it.
            let began = outbox.now.steady;
            for port in ready.filter(|&port| port >= strangers.newcomers.end) {
                read_port(&mut outbox, &mut inbox, port, BATCHES_PER_PASS);
            }
            let handles = events[..count].iter().map(|event| event.data()).filter(|&data| data < PORT);
            sessions.extend(handles.map(|data| Handle(data as usize)));
            read_sessions(&node.role, &mut outbox, &mut from_servers, &mut sessions);
            // When more is ready than a pass takes, a listener would queue behind every session, and overflow.
            if count == BATCH {
                strangers.serve(&mut outbox, &mut inbox, strangers.newcomers.clone());
                for port in strangers.newcomers.end..outbox.queues.ports.0.len() {
                    read_port(&mut outbox, &mut inbox, port, BATCHES_PER_PASS);
                }
            }
            queues.make_room(BATCH);
            queues.report(node, now.steady);
            node.load.worked(index, node.clock.steady().saturating_sub(began));
        }
    }
}

/// The lanes before the players'. Each of their sockets gets one batch a pass, which is all that a flood can take.
struct Strangers {
    /// Their ports. The junk lane's come before.
    newcomers: Range<usize>,
    /// When the players' lane last knew all that this worker does.
    told: Duration,
}

impl Strangers {
    fn new(listeners: &[(Lane, UdpSocket)]) -> Self {
        let first = |of| listeners.iter().position(|&(lane, _)| lane >= of).unwrap_or_default();
        Self { newcomers: first(Lane::Newcomers)..first(Lane::Players), told: Duration::ZERO }
    }

    /// Call it before reading the players' lane. A source moves there once nothing waits here that it would overtake.
    fn serve(&mut self, outbox: &mut SocketOutbox, inbox: &mut Inbox, ready: impl Iterator<Item = usize>) {
        let Some(steering) = &outbox.node.steering else { return outbox.queues.changes.clear() };
        if outbox.queues.changes.is_empty() {
            self.told = outbox.now.steady;
        }
        let mut is_drained = true;
        for port in ready.filter(|&port| port < self.newcomers.end) {
            is_drained &= read_port(outbox, inbox, port, 1) || port < self.newcomers.start;
        }
        if !outbox.queues.changes.is_empty() && (is_drained || outbox.now.steady >= self.told + LONGEST_WAIT)
        {
            steering.apply(&mut outbox.queues.changes);
            self.told = outbox.now.steady;
            // For what has come meanwhile.
            self.newcomers.clone().for_each(|port| _ = read_port(outbox, inbox, port, BATCHES_PER_PASS));
        }
    }
}

/// Returns whether the socket is empty now.
fn read_port(outbox: &mut SocketOutbox, inbox: &mut Inbox, index: usize, batches: usize) -> bool {
    for _ in 0..batches {
        let (node, port) = (outbox.node, &outbox.queues.ports.0[index]);
        let (count, bound, direction) = (inbox.receive(&port.socket, BATCH), port.bound, port.direction);
        outbox.queues.make_room(count);
        for received in 0..count {
            let flow = inbox.flow(received, bound);
            let outcome = match inbox.datagram(received) {
                cut_off if cut_off.len() == SLOT => Err(Reason::Oversize),
                datagram => node.role.receive(outbox, direction, flow, datagram),
            };
            outbox.queues.tally.note(outcome);
        }
        outbox.queues.flush_to_servers();
        if count < BATCH {
            return true;
        }
        outbox.now = node.clock.now();
    }
    false
}

/// Takes one datagram from each session in `ready`, and empties it.
fn read_sessions(role: &Role, outbox: &mut SocketOutbox, calls: &mut Calls, ready: &mut Vec<Handle>) {
    let Some(egress) = role.egress() else { return };
    ready.retain(|&handle| {
        egress.replies(handle).map(|replies| calls.receive(&replies.socket().socket)).is_some()
    });
    for ((call, datagram), handle) in calls.run().zip(ready.drain(..)) {
        if call.error == Some(ErrorKind::WouldBlock) {
            continue;
        }
        // Before the lock is taken, so that no other worker waits for a whole batch to be sent.
        outbox.queues.make_room(1);
        // The session may have ended meanwhile, and another have its handle.
        let replies =
            egress.replies(handle).filter(|replies| Arc::ptr_eq(&replies.socket().socket, &call.socket));
        let Some(mut replies) = replies else { continue };
        // Any other error is the network's answer to a packet that the session sent, which may only have been too large.
        if let Some(error) = call.error {
            match error {
                ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::PermissionDenied => {
                    replies.note_refusal(outbox.now.steady, &mut outbox.queues.tally);
                }
                _ => outbox.queues.tally.dropped(Reason::SendFailed),
            }
            continue;
        }
        let (config, drops) = (&outbox.settings.config, replies.socket().drops_after_reading(datagram.len()));
        replies.note_overflow(config, drops, &mut outbox.queues.tally);
        let outcome = replies.pass(outbox.now.steady, config, datagram, outbox);
        outbox.queues.tally.note(outcome);
    }
}
