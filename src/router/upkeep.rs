//! The library's own packets: keepalives and probes. They never eat into the game's part of the rate limit.

use super::NEVER;
use super::frame::{self, Gathered};
use super::packet::Route;
use super::state::State;
use crate::Addr;
use crate::error::Result;
use crate::policy::micros;

/// A bare token may puzzle a server, so it serves as a probe only when the game has sent nothing to risk.
const BARE_PROBE_DELAY_US: u64 = 2_000_000;

impl State {
    /// When [`poll_transmit`](Self::poll_transmit) next has something.
    pub fn transmit_at_us(&self) -> u64 {
        if !self.game.has_details() {
            return NEVER;
        }
        #[cfg(feature = "native")]
        if let Some(native) = &self.native {
            let Self { config, keepalive_payload, game, .. } = self;
            return native.transmit_at_us(super::native::Native::keepalive_at_us(
                config,
                keepalive_payload,
                game.last_sent_us,
            ));
        }
        self.keepalive_at_us().min(self.probe_at_us()).max(self.game.rate.spare_at_us())
    }

    fn keepalive_at_us(&self) -> u64 {
        self.config.keepalive_interval.map_or(NEVER, |interval| self.game.last_sent_us + micros(interval))
    }

    fn probe_at_us(&self) -> u64 {
        match self.policy.next_probe_us() {
            Some(due_us) if !self.keepalive_payload.is_empty() => due_us,
            Some(due_us) if self.config.keepalive_interval.is_some() => {
                due_us.saturating_add(BARE_PROBE_DELAY_US)
            }
            _ => NEVER,
        }
    }

    pub fn poll_transmit(&mut self, datagram: &mut [u8]) -> Result<Option<Route>> {
        #[cfg(feature = "native")]
        if let Some((native, mut host)) = self.native() {
            return native.poll_transmit(&mut host, datagram);
        }
        if self.now_us < self.transmit_at_us() {
            return Ok(None);
        }
        let mut keepalive = Gathered { parts: std::iter::once(&self.keepalive_payload[..]), datagram };
        let length = frame::write(&mut keepalive, &self.game.token, self.game.max_datagram)?;
        // Servers don't answer these, so no reply is expected.
        if self.now_us >= self.keepalive_at_us() {
            let index = self.choose();
            self.game.stats.keepalives_sent += 1;
            return Ok(Some(self.route(index, length)));
        }
        // A probe may well be lost, so it puts off no keepalive.
        let last_sent_us = self.game.last_sent_us;
        let route = self.probe(length);
        self.game.last_sent_us = last_sent_us;
        Ok(route)
    }

    /// Where a copy of the game's packet should go, if the policy wants a relay tested.
    pub fn probe_with_copy(&mut self, length: usize) -> Option<Addr> {
        let is_due = self.now_us >= self.policy.next_probe_us()?.max(self.game.rate.spare_at_us());
        if is_due { self.probe(length).map(|route| route.to[0]) } else { None }
    }

    #[cold]
    fn probe(&mut self, length: usize) -> Option<Route> {
        let index =
            self.policy.probe(self.now_us).filter(|&index| index < self.game.endpoints.current.len())?;
        self.game.stats.probes_sent += 1;
        Some(self.route(index, length))
    }
}
