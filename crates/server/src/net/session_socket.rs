//! A session's socket toward its game server.
//!
//! The sessions send as if at once. On a worker the datagrams wait for the end of its batch, to share a system call.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use socket2::SockRef;

use super::calls::Calls;
use super::sockets::{connected, receive_drops, set_receive_buffer};
use crate::egress::ServerSocket;
use crate::tally::{Direction, Reason, Tally};

/// Linux doubles it, which makes room for a burst of 1,800 packets of 1,200 bytes. It takes memory only when in use.
const BUFFER_BYTES: usize = 2 << 20;
/// About the least that the kernel charges for a datagram, besides its bytes.
const DATAGRAM_OVERHEAD: usize = 512;

thread_local! {
    static DEFERRED: RefCell<Option<Deferred>> = const { RefCell::new(None) };
}

/// Connected, so the kernel drops whatever is not from the game server.
pub struct SessionSocket {
    pub(super) socket: Arc<UdpSocket>,
    port: u16,
    /// A small share of the buffer that the system granted, and how much of that has been read since the last look.
    look_every_bytes: usize,
    read_bytes: Cell<usize>,
    drops_seen: Cell<u32>,
}

impl SessionSocket {
    pub(super) fn connect(server: SocketAddr) -> io::Result<Self> {
        let socket = connected(server)?;
        set_receive_buffer(&SockRef::from(&socket), BUFFER_BYTES)?;
        Ok(Self {
            port: socket.local_addr()?.port(),
            look_every_bytes: SockRef::from(&socket).recv_buffer_size()? / 16,
            read_bytes: Cell::new(0),
            drops_seen: Cell::new(0),
            socket: socket.into(),
        })
    }

    /// Takes note of a datagram that was read, and returns how many the kernel has newly dropped. It asks only now
    /// and then: a drop leaves a full buffer to read, so none goes unseen.
    pub(super) fn drops_after_reading(&self, len: usize) -> u64 {
        self.read_bytes.set(self.read_bytes.get() + len + DATAGRAM_OVERHEAD);
        if self.read_bytes.get() < self.look_every_bytes {
            return 0;
        }
        self.read_bytes.set(0);
        let drops = receive_drops(&self.socket);
        drops.wrapping_sub(self.drops_seen.replace(drops)).into()
    }
}

impl ServerSocket for SessionSocket {
    fn port(&self) -> u16 {
        self.port
    }

    fn send(&self, payload: &[u8]) -> bool {
        DEFERRED.with_borrow_mut(|deferred| match deferred {
            Some(deferred) => {
                deferred.send(&self.socket, payload);
                true
            }
            None => {
                was_sent(&self.socket, payload, self.socket.send(payload).err().map(|error| error.kind()))
            }
        })
    }
}

/// A refusal is the answer to an earlier packet, from while the server was down, so this one gets another try.
fn was_sent(socket: &UdpSocket, payload: &[u8], error: Option<ErrorKind>) -> bool {
    error.is_none_or(|error| error == ErrorKind::ConnectionRefused && socket.send(payload).is_ok())
}

struct Deferred {
    calls: Calls,
    /// The packets and bytes that were counted as sent, and then failed.
    failed: (u64, u64),
}

impl Deferred {
    fn send(&mut self, socket: &Arc<UdpSocket>, payload: &[u8]) {
        if self.calls.is_full() {
            self.run();
        }
        self.calls.send(socket, payload);
    }

    fn run(&mut self) {
        for (call, payload) in self.calls.run() {
            if !was_sent(&call.socket, payload, call.error) {
                self.failed = (self.failed.0 + 1, self.failed.1 + payload.len() as u64);
            }
        }
    }
}

/// From now on, what this thread sends to game servers waits for `flush`.
pub(super) fn defer_sends(calls: Calls) {
    DEFERRED.set(Some(Deferred { calls, failed: (0, 0) }));
}

/// Sends what waits. `tally` must still hold it as sent, and is put right for what fails.
pub(super) fn flush(tally: &mut Tally) {
    DEFERRED.with_borrow_mut(|deferred| {
        let Some(deferred) = deferred else { return };
        deferred.run();
        let (packets, bytes) = std::mem::take(&mut deferred.failed);
        let up = Direction::Upstream as usize;
        tally.packets[up] = tally.packets[up].saturating_sub(packets);
        tally.bytes[up] = tally.bytes[up].saturating_sub(bytes);
        tally.drops.0[Reason::SendFailed as usize] += packets;
    });
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::time::Duration;

    use nix::poll::{PollFd, PollFlags, poll};

    use super::*;
    use crate::net::batch::BATCH;

    /// Where io_uring is barred, only the other way is tested.
    fn each_way(test: impl Fn(&UdpSocket, &SessionSocket)) {
        for calls in [Calls::one_by_one()].into_iter().chain(Calls::with_io_uring()) {
            defer_sends(calls);
            let server = UdpSocket::bind("127.0.0.1:0").unwrap();
            server.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            test(&server, &SessionSocket::connect(server.local_addr().unwrap()).unwrap());
        }
    }

    #[test]
    fn more_than_a_batch_arrives_in_order() {
        each_way(|server, session| {
            let payloads = || (0..=BATCH).map(|len| vec![len as u8; len]);
            assert!(payloads().all(|payload| session.send(&payload)));
            flush(&mut Tally::default());
            for payload in payloads() {
                let mut bytes = [0; 2 * BATCH];
                let len = server.recv(&mut bytes).unwrap();
                assert_eq!(bytes[..len], payload);
            }
        });
    }

    #[test]
    fn a_server_that_was_down_gets_the_first_packet_after_its_return() {
        each_way(|server, session| {
            // While it is connected elsewhere, the kernel refuses packets as if nothing listened.
            server.connect(server.local_addr().unwrap()).unwrap();
            session.socket.send(b"lost").unwrap();
            let refusal = PollFd::new(session.socket.as_fd(), PollFlags::POLLERR);
            assert_eq!(poll(&mut [refusal], 60_000_u16), Ok(1));

            server.connect(session.socket.local_addr().unwrap()).unwrap();
            session.send(b"back again");
            flush(&mut Tally::default());
            assert_eq!(server.recv(&mut [0; 16]).unwrap(), 10);
        });
    }

    #[test]
    fn a_send_that_fails_later_is_counted_as_dropped() {
        each_way(|_, session| {
            let mut tally = Tally::default();
            socket2::SockRef::from(&*session.socket).shutdown(std::net::Shutdown::Write).unwrap();
            assert!(session.send(b"move"));
            tally.sent(Direction::Upstream, 4);
            flush(&mut tally);
            assert_eq!((tally.packets, tally.bytes), ([0, 0], [0, 0]));
            assert_eq!(tally.drops.0[Reason::SendFailed as usize], 1);
        });
    }
}
