//! Sends what native sessions' timers bring: acknowledgements and replays. It runs on the upkeep thread.

use std::io;
use std::net::UdpSocket;

use super::SessionSocket;
use super::roles::Turn;
use super::sockets::Ports;
use crate::Now;
use crate::egress::Egress;
use crate::link::{Sender, Way};
use crate::ops::Settings;
use crate::tally::{Direction, Tally};

pub struct Pacer {
    ports: Ports,
    sender: Sender,
}

impl Pacer {
    /// It shares one socket on each listening address with a worker.
    pub fn new(listeners: &[UdpSocket]) -> io::Result<Self> {
        let mut ports = Ports::default();
        for socket in listeners {
            let bound = socket.local_addr()?;
            if ports.0.iter().all(|port| port.bound != bound) {
                ports.add(socket.try_clone()?, Direction::Downstream)?;
            }
        }
        Ok(Self { ports, sender: Sender::new(Way::ToEdge) })
    }

    pub fn tick(&mut self, egress: &Egress<SessionSocket>, now: Now, settings: &Settings, tally: &mut Tally) {
        let Self { ports, sender } = self;
        let mut turn = Turn { now, settings, ports, sender, tally, connect: &|_, _| None };
        egress.tick(now.steady, &settings.config, &mut turn);
    }
}
