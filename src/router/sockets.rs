//! The router's calls for the library's own sockets: the managed socket and the forwarder.

use std::fmt;

use super::chosen::{Chosen, on};
use super::frame::Frame;
use super::transport::Transport;
use super::{Event, NEVER, Origin, Route, Router};
use crate::error::Result;

/// Each packet that another thread sends brings a native session's deadline nearer, so a socket looks this often.
const NATIVE_LOOK_US: u64 = 20_000;

/// What a socket must know before it sends.
pub(crate) struct Outlook {
    /// Which of the router's matches this is, unless it has no details.
    pub game: Option<u64>,
    pub is_native: bool,
    /// An earlier match has datagrams left, and this one has sent nothing.
    pub follows_another: bool,
    /// For how long all has been silent and nothing at all has come, if the relays would follow the client to another port.
    pub cut_off_us: u64,
}

impl Router {
    /// Counts a socket of the library's in or out.
    pub(crate) fn count_socket(&self, now_us: u64, change: isize) -> Result<()> {
        let mut state = self.0.lock()?;
        state.attention.read_us = now_us;
        state.count_socket(change);
        Ok(())
    }

    pub(crate) fn outlook(&self) -> Result<Outlook> {
        let state = self.0.lock()?;
        let game = &state.cx.game;
        let is_cut_off = game.all_silent && game.has_own_relays && !state.attention.is_paused;
        Ok(Outlook {
            game: game.has_details().then_some(state.resets),
            is_native: state.transport.is_native(),
            follows_another: !state.leaving.is_empty(),
            cut_off_us: if is_cut_off { state.cx.now_us - game.last_heard_us.max(game.silent_us) } else { 0 },
        })
    }

    /// Does nothing if another thread has begun another match since the outlook.
    #[inline]
    pub(crate) fn outgoing_from(
        &self,
        now_us: u64,
        outlook: &Outlook,
        frame: &mut impl Frame,
        origin: Option<Origin>,
    ) -> Result<Option<Route>> {
        let mut state = self.at(now_us)?;
        state.cx.game.require_details()?;
        (outlook.game == Some(state.resets)).then(|| state.outgoing(frame, origin)).transpose()
    }

    /// Gives only the datagrams of the outlook's match, since another thread may have begun one that needs another port.
    pub(crate) fn poll_transmit_in(
        &self,
        now_us: u64,
        outlook: &Outlook,
        datagram: &mut [u8],
    ) -> Result<Option<Route>> {
        let mut state = self.at(now_us)?;
        let is_same = outlook.game == Some(state.resets) && !outlook.follows_another;
        if is_same { state.poll_transmit(datagram) } else { Ok(None) }
    }

    /// Reports that a forwarder's local socket has closed.
    pub(crate) fn abandon(&self, channel: u8) -> Result<()> {
        on!(&mut self.0.lock()?.transport, abandon(channel));
        Ok(())
    }

    /// Unless another socket of the library's carries the match on.
    pub(crate) fn close_if_alone(&self, now_us: u64) -> Result<()> {
        let mut state = self.at(now_us)?;
        if state.cx.sockets == 1 {
            state.close();
        }
        Ok(())
    }

    pub(crate) fn is_leaving(&self) -> Result<bool> {
        let state = self.0.lock()?;
        Ok(!state.leaving.is_empty() || on!(&state.transport, is_leaving()))
    }

    /// Like `poll_transmit`, for the earlier matches alone.
    pub(crate) fn poll_leaving(&self, now_us: u64, datagram: &mut [u8]) -> Result<Option<Route>> {
        let state = &mut *self.at(now_us)?;
        state.leaving.poll_transmit(&mut state.cx, datagram)
    }

    pub(crate) fn mtu(&self) -> Result<Option<u32>> {
        Ok(self.0.lock()?.cx.config.mtu)
    }

    pub(crate) fn next_transmit_us(&self, now_us: u64) -> Result<u64> {
        let state = self.0.lock()?;
        let look_us = if state.transport.is_native() || !state.leaving.is_empty() {
            now_us + NATIVE_LOOK_US
        } else {
            NEVER
        };
        Ok(state.to_caller(state.transmit_at_us()).min(look_us))
    }

    /// Reports that the socket is being read, or has nothing to read.
    pub(crate) fn is_read(&self, now_us: u64) -> Result<()> {
        self.0.lock()?.attention.read_us = now_us;
        Ok(())
    }

    pub(crate) fn warn(&self, now_us: u64, line: fmt::Arguments<'_>) -> Result<()> {
        let state = &mut *self.at(now_us)?;
        state.cx.events.warn(state.cx.now_us, line);
        Ok(())
    }

    /// Counts a packet that a forwarder has dropped, and logs it.
    pub(crate) fn dropped(&self, now_us: u64, cause: fmt::Arguments<'_>) -> Result<()> {
        let cx = &mut self.at(now_us)?.cx;
        cx.game.stats.packets_given_up += 1;
        let total = cx.game.stats.packets_given_up;
        cx.events.warn(cx.now_us, format_args!("dropped a packet ({total} so far): {cause}"));
        Ok(())
    }

    /// It is no fault, since a server goes on sending to a game that has crashed.
    pub(crate) fn dropped_for_closed_socket(&self) -> Result<()> {
        self.0.lock()?.cx.game.stats.packets_given_up += 1;
        Ok(())
    }

    /// For a socket that the system broke.
    pub(crate) fn socket_reopened(&self, now_us: u64, has_moved: bool) -> Result<()> {
        let mut state = self.at(now_us)?;
        state.cx.events.push(Event::SocketReopened);
        if has_moved {
            state.network_changed();
        }
        Ok(())
    }

    /// For a socket that has taken another port by choice. The details stay good.
    pub(crate) fn socket_moved(&self, now_us: u64) -> Result<()> {
        let mut state = self.at(now_us)?;
        state.cx.events.push(Event::SocketReopened);
        state.start_afresh();
        Ok(())
    }
}
