//! The hot path: packets out and packets in. Nothing here allocates.

use super::events::Event;
use super::frame::{self, Frame, Mtu};
use super::packet::{Delivery, Incoming, Pick, Route};
use super::state::State;
use crate::error::Result;
use crate::{Addr, MAX_TOKEN_LEN};

impl State {
    #[inline(always)]
    pub fn outgoing<'p>(&mut self, frame: &mut impl Frame<'p>, mtu: Mtu) -> Result<Route> {
        #[cfg(feature = "native")]
        if let Some((native, mut host)) = self.native() {
            // Taken apart, or the plain path's route would have to pass through memory too.
            let Route { length, count, to: [first, second] } = native.outgoing(&mut host, frame, mtu)?;
            return Ok(Route { length, count, to: [first, second] });
        }
        self.game.require_details()?;
        let max_datagram =
            if mtu == Mtu::Enforce { self.game.max_datagram } else { frame::max_datagram(None, true) };
        let length = frame::write(frame, &self.game.token, max_datagram)?;
        if self.game.thins(self.now_us, &self.config, &mut self.events) {
            return Ok(Route::nowhere(length));
        }
        let index = self.choose();
        Ok(self.route_game_packet(index, length))
    }

    pub fn pick(&mut self) -> Result<Pick> {
        self.game.require_details()?;
        let index = self.choose();
        #[cfg(feature = "native")]
        let index = self.native.as_ref().map_or(index, |native| native.primary());
        let (mut token, token_len) = ([0; MAX_TOKEN_LEN], self.game.token.len());
        token[..token_len].copy_from_slice(&self.game.token);
        Ok(Pick { to: self.game.endpoints.current[index].stats.addr, token_len, token })
    }

    pub fn frame<'p>(&mut self, pick: &Pick, frame: &mut impl Frame<'p>) -> Result<Route> {
        #[cfg(feature = "native")]
        if let Some((native, mut host)) = self.native() {
            return native.outgoing(&mut host, frame, Mtu::Enforce);
        }
        self.game.require_details()?;
        let length = frame::write(frame, &pick.token[..pick.token_len], self.game.max_datagram)?;
        if self.game.thins(self.now_us, &self.config, &mut self.events) {
            return Ok(Route::nowhere(length));
        }
        match self.game.endpoints.index_of(&pick.to) {
            Some(index) => Ok(self.route_game_packet(index, length)),
            None => {
                self.count_sent(length);
                Ok(Route { length, count: 1, to: [pick.to, Addr::default()] })
            }
        }
    }

    #[inline(always)]
    pub fn incoming(&mut self, from: &Addr, datagram: &mut [u8]) -> Incoming {
        let relay = self.game.endpoints.index_of(from);
        if relay.is_none() && !self.game.endpoints.is_in_grace(self.now_us, from) {
            self.game.stats.foreign_received += 1;
            return Incoming::Foreign;
        }
        #[cfg(feature = "native")]
        if let Some((native, mut host)) = self.native() {
            return native.incoming(&mut host, relay, datagram).map_or(Incoming::Consumed, |offset| {
                Incoming::Game(Delivery { offset, length: datagram.len() - offset, server: self.game.server })
            });
        }
        let game = &mut self.game;
        if let Some(index) = relay {
            game.endpoints.current[index].heard(self.now_us);
            self.policy.on_reply(self.now_us, index);
        }
        game.stats.packets_received += 1;
        game.stats.bytes_received += datagram.len() as u64;
        game.unanswered.clear();
        if game.all_silent {
            self.end_silence();
        }
        Incoming::Game(Delivery { offset: 0, length: datagram.len(), server: self.game.server })
    }

    pub fn send_failed(&mut self, to: &Addr) {
        if let Some(index) = self.game.endpoints.index_of(to) {
            self.game.endpoints.current[index].stats.send_failures += 1;
            #[cfg(feature = "native")]
            if let Some((native, mut host)) = self.native() {
                return native.send_failed(&mut host, index);
            }
            self.policy.on_send_failed(self.now_us, index);
        }
    }

    /// A native session has acknowledgements of its own.
    pub fn acks_stalled(&mut self) {
        if self.game.has_details() && !self.is_native() {
            self.policy.on_acks_stalled(self.now_us);
        }
    }

    #[inline]
    pub fn choose(&mut self) -> usize {
        let index = self.policy.pick(self.now_us, self.game.healthy);
        if index < self.game.endpoints.current.len() { index } else { self.wrap_bad_pick(index) }
    }

    /// A bug in a custom policy should not cost the packet.
    #[cold]
    fn wrap_bad_pick(&mut self, index: usize) -> usize {
        let count = self.game.endpoints.current.len();
        self.events.warn(self.now_us, format_args!("the policy picked index {index} of {count} endpoints"));
        index % count
    }

    #[inline(always)]
    fn route_game_packet(&mut self, index: usize, length: usize) -> Route {
        let game = &mut self.game;
        game.unanswered.add(self.now_us, game.stats.packets_received);
        game.endpoints.current[index].unanswered.add(self.now_us, game.stats.packets_received);
        let mut route = self.route(index, length);
        if self.config.allow_duplicates
            && let Some(copy_to) = self.probe_with_copy(length)
        {
            (route.count, route.to[1]) = (2, copy_to);
        }
        route
    }

    #[inline]
    pub fn route(&mut self, index: usize, length: usize) -> Route {
        self.count_sent(length);
        let stats = &mut self.game.endpoints.current[index].stats;
        stats.packets_sent += 1;
        Route { length, count: 1, to: [stats.addr, Addr::default()] }
    }

    #[inline]
    fn count_sent(&mut self, length: usize) {
        let game = &mut self.game;
        game.stats.packets_sent += 1;
        game.stats.bytes_sent += length as u64;
        game.charge(self.now_us, &mut self.events);
    }

    /// A silence that all relays shared says nothing against any one of them.
    #[cold]
    fn end_silence(&mut self) {
        self.game.all_silent = false;
        for endpoint in self.game.endpoints.current.iter_mut().filter(|endpoint| endpoint.stats.healthy) {
            endpoint.unanswered.clear();
        }
        self.events.push(Event::SilenceEnded);
    }
}
