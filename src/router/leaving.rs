//! What a reset leaves of a match: its last packets and its goodbye. The next match sends nothing until they have gone,
//! so a server gets the two in order, and the new connection does not end the old one early.

use std::collections::VecDeque;

use super::NEVER;
use super::backlog::Backlog;
use super::context::Context;
#[cfg(feature = "native")]
use super::native;
use super::packet::Route;
use crate::Addr;
use crate::error::Result;

/// Each lasts 10 s at most, so only a game that resets in a loop has more.
const MAX_MATCHES: usize = 4;

pub(super) enum Remains {
    Plain(Backlog),
    #[cfg(feature = "native")]
    Native(Box<native::Leaving>),
}

/// The oldest first.
#[derive(Default)]
pub(super) struct Leaving(VecDeque<Remains>);

impl Leaving {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, cx: &mut Context, remains: Remains) {
        if self.0.len() < MAX_MATCHES {
            return self.0.push_back(remains);
        }
        cx.game.stats.packets_given_up += match remains {
            Remains::Plain(backlog) => backlog.len() as u64,
            #[cfg(feature = "native")]
            Remains::Native(native) => native.give_up(cx.now_us),
        };
    }

    pub fn transmit_at_us(&self) -> u64 {
        match self.0.front() {
            None => NEVER,
            Some(Remains::Plain(_)) => 0,
            #[cfg(feature = "native")]
            Some(Remains::Native(native)) => native.transmit_at_us(),
        }
    }

    #[cold]
    pub fn poll_transmit(&mut self, _cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        while let Some(oldest) = self.0.front_mut() {
            let (route, is_over) = match oldest {
                Remains::Plain(backlog) => (backlog.pop(datagram)?, backlog.len() == 0),
                #[cfg(feature = "native")]
                Remains::Native(native) => (native.poll_transmit(_cx, datagram)?, native.is_over()),
            };
            if is_over {
                self.0.pop_front();
            }
            if route.is_some() || !is_over {
                return Ok(route);
            }
        }
        Ok(None)
    }

    /// Whether the datagram is from a relay of the native session that is leaving.
    #[cold]
    pub fn takes(&mut self, _now_us: u64, _from: &Addr, _datagram: &mut [u8]) -> bool {
        match self.0.front_mut() {
            #[cfg(feature = "native")]
            Some(Remains::Native(native)) => native.takes(_now_us, _from, _datagram),
            _ => false,
        }
    }
}
