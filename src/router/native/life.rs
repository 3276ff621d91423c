//! A session's life: the handshake, disconnection, resumption and the end.

use relaykit_wire::{Challenge, DISCONNECT_US, Down, Verdict};

use super::link::Link;
use super::{Host, Native};
use crate::router::NEVER;
use crate::{CloseReason, Event};

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Greeting,
    Connected,
    Disconnected,
    /// The game's next packet starts a new session.
    Closed,
    /// Another client has the session, and the two must not take it from each other for ever.
    Replaced,
}

impl Phase {
    pub fn is_established(self) -> bool {
        matches!(self, Self::Connected | Self::Disconnected)
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Closed | Self::Replaced)
    }
}

impl Native {
    /// Starts a handshake. Inputs that wait for one keep their numbers.
    pub(super) fn greet(&mut self, now_us: u64) {
        let nonce = self.nonce_maker.mac(&self.link.nonces.client, []);
        let (next_message, heard_us) = match self.phase {
            Phase::Greeting => (self.link.next_message, self.heard_us),
            _ => (0, now_us),
        };
        self.link = Link::new(&self.key, nonce);
        (self.link.next_message, self.heard_us, self.phase) = (next_message, heard_us, Phase::Greeting);
        self.relays.start_over(now_us);
    }

    pub(super) fn challenged(&mut self, host: &mut Host, relay: usize, challenge: Challenge) {
        if self.phase == Phase::Greeting {
            self.link.nonces.egress = challenge.nonce;
            self.link.keys = self.key.traffic_keys(&self.link.nonces);
            self.link.grace_us = u64::from(challenge.grace_seconds) * 1_000_000;
            self.relays.all[relay].offer(challenge.cookie);
        } else if relay == self.relays.primary || self.relays.adrift {
            // Only so, since a relay that leads to the wrong egress must not end a session that works.
            match challenge.verdict {
                Verdict::NotYet => {}
                Verdict::TimedOut => self.close(host, CloseReason::TimedOut),
                Verdict::Restarted => self.close(host, CloseReason::GatewayRestarted),
                Verdict::Replaced => self.close(host, CloseReason::Replaced),
                Verdict::Overflowed => self.close(host, CloseReason::Resynchronise),
            }
        }
    }

    /// Takes in that a new and authentic packet came.
    pub(super) fn heard(&mut self, host: &mut Host, header: &Down) {
        self.heard_us = host.now_us;
        if std::mem::take(&mut host.game.all_silent) {
            host.events.push(Event::SilenceEnded);
        }
        if self.phase == Phase::Greeting {
            self.phase = Phase::Connected;
        }
        let has_news = self.phase == Phase::Disconnected || self.link.missed > 0;
        if has_news && !header.holding && self.link.is_latest(header) {
            let missed = std::mem::take(&mut self.link.missed);
            host.game.stats.packets_missed += u64::from(missed);
            self.phase = Phase::Connected;
            host.events.push(Event::Resumed { missed });
        }
    }

    fn close(&mut self, host: &mut Host, reason: CloseReason) {
        host.events.push(Event::Closed(reason));
        // The server may have any of them already, and a new session could not tell.
        self.inputs.clear();
        self.phase = if reason == CloseReason::Replaced { Phase::Replaced } else { Phase::Closed };
        self.relays.start_over(host.now_us);
        if reason == CloseReason::GatewayRestarted {
            self.greet(host.now_us);
        }
    }

    /// When silence next changes the phase.
    pub fn times_out_at_us(&self) -> u64 {
        match self.phase {
            Phase::Connected => self.heard_us + DISCONNECT_US,
            Phase::Disconnected => self.heard_us + DISCONNECT_US + self.link.grace_us,
            _ => NEVER,
        }
    }

    pub fn all_silent_at_us(&self, timeout_us: u64) -> u64 {
        if self.relays.adrift && !self.phase.is_over() { self.heard_us + timeout_us } else { NEVER }
    }

    /// Raises the events that time brings, and publishes what is known of each relay.
    pub fn review(&mut self, host: &mut Host) {
        if self.phase == Phase::Connected && host.now_us >= self.times_out_at_us() {
            self.phase = Phase::Disconnected;
            host.events.push(Event::Disconnected);
        }
        if host.now_us >= self.times_out_at_us() {
            self.close(host, CloseReason::TimedOut);
        } else if self.phase.is_established() && self.link.is_used_up() {
            self.close(host, CloseReason::Resynchronise);
        }
        host.game.set_healthy(
            (0..self.relays.all.len()).filter(|&at| !self.relays.all[at].is_down).collect(),
            host.events,
        );
        for (endpoint, relay) in host.game.endpoints.current.iter_mut().zip(&self.relays.all) {
            endpoint.stats.quality = relay.quality();
        }
    }

    /// The silence is the game's own doing: it is not reading its socket.
    #[cfg(feature = "net")]
    pub fn excuse_silence(&mut self, now_us: u64) {
        self.heard_us = now_us;
    }

    pub fn network_changed(&mut self, now_us: u64) {
        self.relays.hurry(now_us);
    }
}
