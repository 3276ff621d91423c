//! A router joined to a socket: what the managed socket and the forwarder share.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::now_us;
use super::udp::{BUFFER_LEN, Facing, System, Udp};
use crate::router::frame::Gathered;
use crate::router::{Origin, Outlook};
use crate::{Addr, Delivery, Error, ErrorKind, Incoming, Result, Route, Router};

/// No wait lasts longer: another thread may move the router's deadline, and waits stand still during sleep.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// A flood of foreign datagrams must not hold the caller's thread.
const MAX_SKIPPED: usize = 256;
/// A home router can keep a broken entry for a port for as long as packets use it. So the socket takes another port
/// when all has been silent for this long, and again after each longer time.
const MOVE_AFTER_US: (u64, u64) = (3_000_000, 10_000_000);

const BUSY: Error =
    Error::fixed(&(ErrorKind::OverLimit, "the system's send buffer is full: send this packet later"));

pub(super) struct RelayedSocket {
    pub router: Router,
    pub udp: Udp,
    sending: Mutex<Sending>,
}

struct Sending {
    datagram: Box<[u8]>,
    /// The router's match that the port has been used for.
    game: Option<u64>,
    next_move_us: u64,
}

impl RelayedSocket {
    pub fn open(system: Arc<dyn System>, router: &Router, local: Option<Addr>) -> Result<Arc<Self>> {
        let udp = Udp::open(system, router, Facing::Relays, local)?;
        router.count_socket(now_us(), 1)?;
        let sending = Sending { datagram: vec![0; BUFFER_LEN].into(), game: None, next_move_us: 0 };
        Ok(Arc::new(Self { router: router.clone(), udp, sending: Mutex::new(sending) }))
    }

    /// Locks the buffer, and sees to it that the port is fit for the next datagram.
    fn ready(&self) -> Result<(MutexGuard<'_, Sending>, u64, Outlook)> {
        let mut sending = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        let (now_us, mut outlook) = (now_us(), self.router.outlook()?);
        if outlook.follows_another {
            self.see_off(now_us, &mut sending.datagram)?;
            outlook = self.router.outlook()?;
            if outlook.follows_another {
                return Ok((sending, now_us, outlook));
            }
        }
        let is_next_match =
            outlook.game.is_some_and(|game| sending.game.replace(game).is_some_and(|last| last != game));
        // Without a key, only the port tells the last match's packets from this one's.
        if is_next_match && !outlook.is_native {
            match self.udp.take_new_port() {
                true => self.router.socket_moved(now_us)?,
                false => self.udp.discard_waiting(&mut sending.datagram),
            }
        } else if outlook.cut_off_us >= MOVE_AFTER_US.0 && now_us >= sending.next_move_us {
            sending.next_move_us = now_us + MOVE_AFTER_US.1;
            if self.udp.take_new_port() {
                self.router.socket_moved(now_us)?;
            }
        }
        Ok((sending, now_us, outlook))
    }

    /// Serves the earlier matches, on the port that they had. It reads too, since a game between matches may not. Nothing
    /// that comes is for the game, as its next match has sent nothing.
    #[cold]
    fn see_off(&self, now_us: u64, buffer: &mut [u8]) -> Result<()> {
        for _ in 0..MAX_SKIPPED {
            let Some((len, from)) = self.udp.recv(buffer) else { break };
            self.router.incoming(now_us, from, &mut buffer[..len])?;
        }
        while let Some(route) = self.router.poll_leaving(now_us, buffer)? {
            self.transmit(now_us, buffer, route)?;
        }
        Ok(())
    }

    pub fn send(&self, payload: &[u8], origin: Option<Origin>) -> Result<Route> {
        let (mut sending, now_us, outlook) = self.ready()?;
        let frame = &mut Gathered { parts: std::iter::once(payload), datagram: &mut sending.datagram };
        let Some(route) = self.router.outgoing_from(now_us, &outlook, frame, origin)? else {
            // GameLift answers only the port of a match's first packet.
            drop(sending);
            return self.send(payload, origin);
        };
        // A native session has kept the packet, and treats it as lost on the way.
        if !self.transmit(now_us, &sending.datagram, route)? && !outlook.is_native {
            return Err(BUSY);
        }
        drop(sending);
        // A handshake, a packet that was kept, or its further pieces, should not wait for the thread.
        if route.to().is_empty() || route.length < payload.len() {
            self.flush()?;
        }
        Ok(route)
    }

    /// Sends the library's own datagrams, and returns how long to wait before calling again.
    fn flush(&self) -> Result<Duration> {
        let (mut sending, now_us, outlook) = self.ready()?;
        while let Some(route) = self.router.poll_transmit_in(now_us, &outlook, &mut sending.datagram)? {
            self.transmit(now_us, &sending.datagram, route)?;
        }
        let wait_us = self.router.next_transmit_us(now_us)?.saturating_sub(now_us);
        Ok(Duration::from_micros(wait_us).min(LONGEST_WAIT))
    }

    /// Like `flush`, for a thread that reads the socket.
    pub fn serve(&self) -> Result<Duration> {
        self.router.is_read(now_us())?;
        self.flush()
    }

    /// Like `flush`, for a thread that leaves the reading to the game.
    pub fn keep_alive(&self) -> Result<Duration> {
        if Udp::wait([Some(&self.udp)], Duration::ZERO) == [true] { self.flush() } else { self.serve() }
    }

    /// Returns false if the system had no room for the datagram's first copy.
    fn transmit(&self, now_us: u64, datagram: &[u8], route: Route) -> Result<bool> {
        let mut had_room = true;
        for (index, &to) in route.to().iter().enumerate() {
            match self.udp.send(&datagram[..route.length], to) {
                Ok(()) => {}
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => had_room &= index > 0,
                Err(cause) => {
                    self.router.send_failed(now_us, to)?;
                    self.router.warn(now_us, format_args!("can't send to {to}: {cause}"))?;
                }
            }
        }
        Ok(had_room)
    }

    /// The next waiting packet from the game server, read into `buffer`. It never blocks.
    pub fn recv(&self, buffer: &mut [u8]) -> Result<Option<Delivery>> {
        for _skipped in 0..MAX_SKIPPED {
            if let Some(delivery) = self.router.poll_receive(buffer)? {
                return Ok(Some(delivery));
            }
            let Some((len, from)) = self.udp.recv(buffer) else { break };
            if let Incoming::Game(delivery) = self.router.incoming(now_us(), from, &mut buffer[..len])? {
                return Ok(Some(delivery));
            }
        }
        Ok(None)
    }

    /// Sends a closed router's last datagrams. They wait only for a handshake or a backlog, and for 10 s at most.
    fn linger(&self) -> Result<()> {
        let mut buffer = Vec::new();
        while self.router.is_leaving()? {
            let wait = self.serve()?;
            if self.router.is_leaving()? && Udp::wait([Some(&self.udp)], wait) == [true] {
                buffer.resize(BUFFER_LEN, 0);
                self.recv(&mut buffer)?;
            }
        }
        Ok(())
    }
}

impl Drop for RelayedSocket {
    fn drop(&mut self) {
        let _fails_only_after_a_panic = self.linger();
        let _fails_only_after_a_panic = self.router.count_socket(now_us(), -1);
    }
}
