//! The router: details, timers and events, over a plain or a native transport. It has no I/O and no clock.
//!
//! `state` holds a `context` and the `chosen` one of the two kinds of `transport`.

mod attention;
mod backlog;
mod chosen;
mod clock;
mod config;
mod context;
mod edge_cap;
mod endpoints;
mod events;
pub(crate) mod frame;
mod leaving;
pub(crate) mod lock;
#[cfg(feature = "native")]
mod native;
mod packet;
mod plain;
mod rate;
mod refresh;
mod report;
#[cfg(feature = "net")]
mod sockets;
mod state;
mod status;
mod transport;

pub use config::RouterConfig;
pub use events::{CloseReason, Event, LogLevel, Logger};
pub use packet::{Delivery, Incoming, MAX_NATIVE_PAYLOAD, MAX_OVERHEAD, Pick, Route};
pub use report::{EndpointStats, Info, Mode, Quality, Stats};
pub use status::{ConnectionState, Reason, Status};

use std::cell::Cell;
use std::sync::Arc;
use std::{fmt, iter, mem};

use crate::error::Result;
use crate::policy::{Adaptive, Policy};
use crate::{Addr, Details};
use frame::{Frame, Gathered, InPlace};
use lock::{Guard, Lock};
#[cfg(any(feature = "net", feature = "native"))]
pub(crate) use packet::Origin;
#[cfg(feature = "net")]
pub(crate) use sockets::Outlook;
use state::State;

/// The time of a timer that is not running.
pub(crate) const NEVER: u64 = u64::MAX;

thread_local! {
    /// During a refresh callback: the address of its router, and how often that had been reset.
    static REFRESHING: Cell<Option<(usize, u64)>> = const { Cell::new(None) };
}

/// Steers one player's packets through relays. The game keeps its socket: it calls [`outgoing`] before each
/// send and [`incoming`] and [`poll_receive`] after each receive, and drains [`poll_transmit`] and [`poll_event`] every tick.
///
/// Any thread may call any method. A clone is another handle to the same router.
///
/// [`outgoing`]: Self::outgoing
/// [`incoming`]: Self::incoming
/// [`poll_receive`]: Self::poll_receive
/// [`poll_transmit`]: Self::poll_transmit
/// [`poll_event`]: Self::poll_event
#[derive(Clone)]
pub struct Router(Arc<Lock<State>>);

impl Router {
    /// A router with the [`Adaptive`] policy and no connection details yet.
    pub fn new(config: RouterConfig) -> Result<Self> {
        config.check()?;
        let policy = if config.allow_reordering { Adaptive::unordered() } else { Adaptive::default() };
        Ok(Self(Arc::new(Lock::new(State::new(config, Box::new(policy))))))
    }

    /// Replaces the endpoints and the token together. Endpoints that stay keep their health. Until a
    /// [`reset`](Self::reset), it refuses to take a match from encrypted to plain, or from relayed to direct.
    ///
    /// In a refresh callback that began before another thread's [`reset`](Self::reset), it does nothing.
    pub fn update(&self, now_us: u64, details: Details) -> Result<()> {
        let mut state = self.0.lock()?;
        if REFRESHING.get().is_some_and(|(router, resets)| router == self.address() && resets != state.resets)
        {
            state
                .cx
                .events
                .log(LogLevel::Info, format_args!("dropped a refresh that began before the reset"));
            return Ok(());
        }
        state.update(now_us, details)
    }

    /// Chooses a relay, and writes the datagram for `payload` into `datagram`. The router may keep the packet
    /// for [`poll_transmit`](Self::poll_transmit), and fails if it can neither send nor keep it.
    #[inline(always)]
    pub fn outgoing(&self, now_us: u64, payload: &[u8], datagram: &mut [u8]) -> Result<Route> {
        self.outgoing_frame(now_us, &mut Gathered { parts: iter::once(payload), datagram })
    }

    /// Like [`outgoing`](Self::outgoing), for a payload in several parts.
    pub fn outgoing_slices(&self, now_us: u64, parts: &[&[u8]], datagram: &mut [u8]) -> Result<Route> {
        self.outgoing_frame(now_us, &mut Gathered { parts: parts.iter().copied(), datagram })
    }

    /// Like [`outgoing`](Self::outgoing), without copying the payload, which is `buffer[headroom..]`. The
    /// datagram is the last `length` bytes of `buffer`. A headroom of [`MAX_OVERHEAD`] is always enough.
    ///
    /// A native session encrypts over the payload.
    pub fn outgoing_in_place(&self, now_us: u64, buffer: &mut [u8], headroom: usize) -> Result<Route> {
        self.outgoing_frame(now_us, &mut InPlace::new(buffer, headroom)?)
    }

    /// Chooses a relay for a packet that [`frame`](Self::frame) builds later.
    pub fn pick(&self, now_us: u64) -> Result<Pick> {
        self.at(now_us)?.pick()
    }

    /// Writes the datagram for `payload` with the pick's token, routed to the pick's endpoint. A native session
    /// ignores the pick, so always send to the route.
    pub fn frame(&self, now_us: u64, pick: &Pick, payload: &[u8], datagram: &mut [u8]) -> Result<Route> {
        self.in_loop(now_us)?.frame(pick, &mut Gathered { parts: iter::once(payload), datagram })
    }

    /// Credits the relay that a datagram came from, and finds the game's bytes in it. A native session
    /// decrypts the datagram where it lies. Drain [`poll_receive`](Self::poll_receive) after it, or it fails rather than
    /// lose a packet.
    #[inline(always)]
    pub fn incoming(&self, now_us: u64, from: impl Into<Addr>, datagram: &mut [u8]) -> Result<Incoming> {
        let from = from.into();
        let mut state = self.0.lock()?;
        state.attention.read_us = now_us;
        state.advance(now_us);
        state.incoming(&from, datagram)
    }

    /// Moves the next packet from the game server into `buffer`, if one shared a datagram with another or came in
    /// pieces. [`MAX_NATIVE_PAYLOAD`] bytes are always enough. Up to 256 packets and 64 KiB can wait.
    #[inline]
    pub fn poll_receive(&self, buffer: &mut [u8]) -> Result<Option<Delivery>> {
        self.0.lock()?.poll_receive(buffer)
    }

    /// The canonical server address if `from` is one of our relays. It credits and counts nothing.
    pub fn canonical(&self, now_us: u64, from: impl Into<Addr>) -> Result<Option<Addr>> {
        let (state, from) = (self.at(now_us)?, from.into());
        let endpoints = &state.cx.game.endpoints;
        let is_ours = endpoints.index_of(&from).is_some() || endpoints.is_in_grace(state.cx.now_us, &from);
        Ok(is_ours.then_some(state.cx.game.server))
    }

    /// The next datagram that the library itself wants sent, if any.
    pub fn poll_transmit(&self, now_us: u64, datagram: &mut [u8]) -> Result<Option<Route>> {
        self.at(now_us)?.poll_transmit(datagram)
    }

    /// The oldest waiting event. The queue holds 256, and drops the oldest beyond that.
    pub fn poll_event(&self, now_us: u64) -> Result<Option<Event>> {
        Ok(self.reviewed(now_us)?.cx.events.pop())
    }

    /// When to poll again if no packet comes or goes before then: never before `now_us`, and `None` while no
    /// timer runs. Events that are already waiting don't count.
    pub fn next_deadline(&self, now_us: u64) -> Result<Option<u64>> {
        let mut state = self.0.lock()?;
        let deadline_us = state.next_deadline_us().max(state.clock.runs_from(now_us));
        (state.attention.called_us, state.attention.deadline_us) = (now_us, deadline_us);
        Ok(Some(deadline_us).filter(|&deadline_us| deadline_us != NEVER))
    }

    /// How many more packets, of any size, fit the rate limit right now. `None` means that there is no limit.
    pub fn budget(&self, now_us: u64) -> Result<Option<u32>> {
        let state = self.at(now_us)?;
        state.cx.game.require_details()?;
        Ok(state.cx.budget())
    }

    /// Reports that the system refused to send to `to`.
    pub fn send_failed(&self, now_us: u64, to: impl Into<Addr>) -> Result<()> {
        self.at(now_us)?.send_failed(&to.into());
        Ok(())
    }

    /// Reports that the server has stopped acknowledging the game's packets, which moves them to another relay at
    /// once. Replies can't show that a relay has failed on the way up alone. Calls right after a move do nothing,
    /// so it may be called every tick until the stall ends.
    pub fn acks_stalled(&self, now_us: u64) -> Result<()> {
        self.at(now_us)?.acks_stalled();
        Ok(())
    }

    /// Reports a new network or a new socket. All relays get a fresh chance, and a refresh falls due.
    pub fn network_changed(&self, now_us: u64) -> Result<()> {
        self.at(now_us)?.network_changed();
        Ok(())
    }

    /// Leaves the match. Our gateway gets a goodbye after the game's last packets, and frees the connection at
    /// once: go on draining [`poll_transmit`](Self::poll_transmit), which a [`Socket`](crate::Socket) does by itself.
    /// Keepalives and probes then stop, and refreshes go on. The game's next packet connects again.
    pub fn close(&self, now_us: u64) -> Result<()> {
        self.at(now_us)?.close();
        Ok(())
    }

    /// Readies the router for the next match, as a new client. It keeps its settings, policy and logger, and forgets the rest.
    /// The last match's waiting packets and its goodbye still come from [`poll_transmit`](Self::poll_transmit), ahead of the next one's.
    pub fn reset(&self) -> Result<()> {
        let mut state = self.0.lock()?;
        state.reset();
        // A refresh callback that resets the router itself knows of the next match.
        if REFRESHING.get().is_some_and(|(router, _)| router == self.address()) {
            REFRESHING.set(Some((self.address(), state.resets)));
        }
        Ok(())
    }

    /// Swaps the policy, also in mid-match.
    pub fn set_policy(&self, now_us: u64, policy: Box<dyn Policy>) -> Result<()> {
        self.set_policy_with(now_us, || policy)
    }

    /// Sets what keepalives carry: a packet that the server ignores. Without one, our gateway passes no keepalive on.
    pub fn set_keepalive_payload(&self, payload: &[u8]) -> Result<()> {
        self.0.lock()?.set_keepalive_payload(payload)
    }

    /// Sets or removes the logger. The old one is not called again.
    pub fn set_logger(&self, logger: Option<Logger>) -> Result<()> {
        let _dropped_after_unlocking = mem::replace(&mut self.0.lock()?.cx.events.logger, logger);
        Ok(())
    }

    /// The state, what is wrong, and the relay in use.
    pub fn status(&self, now_us: u64) -> Result<Status> {
        Ok(self.reviewed(now_us)?.status())
    }

    /// The canonical address, the mode and the payload sizes, from the first update on.
    pub fn info(&self) -> Result<Info> {
        self.0.lock()?.info()
    }

    /// The totals for this match.
    pub fn stats(&self) -> Result<Stats> {
        let state = self.0.lock()?;
        Ok(Stats { events_dropped: state.cx.events.dropped, ..state.cx.game.stats })
    }

    /// Each current endpoint's record, in the order of the latest update.
    pub fn endpoints(&self) -> Result<Vec<EndpointStats>> {
        let state = self.0.lock()?;
        let stats = state.cx.game.endpoints.current.iter().copied();
        let last_heard_us = |stats: &EndpointStats| stats.last_heard_us.map(|at_us| state.to_caller(at_us));
        Ok(stats.map(|stats| EndpointStats { last_heard_us: last_heard_us(&stats), ..stats }).collect())
    }

    /// Makes the policy only once nothing can fail.
    pub(crate) fn set_policy_with(&self, now_us: u64, make: impl FnOnce() -> Box<dyn Policy>) -> Result<()> {
        let _dropped_after_unlocking = self.at(now_us)?.set_policy(make());
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn outgoing_frame(&self, now_us: u64, frame: &mut impl Frame) -> Result<Route> {
        self.in_loop(now_us)?.outgoing(frame, None)
    }

    /// Makes every later call fail, after a panic.
    pub(crate) fn poison(&self) {
        self.0.poison();
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    #[inline(always)]
    fn at(&self, now_us: u64) -> Result<Guard<'_, State>> {
        let mut state = self.0.lock()?;
        state.advance(now_us);
        Ok(state)
    }

    /// For a call that shows that the game's loop is running.
    #[inline(always)]
    fn in_loop(&self, now_us: u64) -> Result<Guard<'_, State>> {
        let mut state = self.0.lock()?;
        state.attention.called_us = now_us;
        state.advance(now_us);
        Ok(state)
    }

    /// The same, for a call that reports the state.
    fn reviewed(&self, now_us: u64) -> Result<Guard<'_, State>> {
        let mut state = self.0.lock()?;
        state.attention.called_us = now_us;
        state.review(now_us);
        Ok(state)
    }
}

/// For the refresh thread.
#[cfg(feature = "net")]
impl Router {
    pub(crate) fn start_refresh_timer(
        &self,
        now_us: u64,
        interval: Option<Option<std::time::Duration>>,
    ) -> Result<()> {
        config::check_timer("the refresh interval", interval.flatten())?;
        self.0.lock()?.start_refresh_timer(now_us, interval);
        Ok(())
    }

    /// Calls `refresh` if one has fallen due since the last call. Returns when the next will.
    pub(crate) fn refresh_if_due(&self, now_us: u64, refresh: impl FnOnce()) -> Result<u64> {
        let mut state = self.0.lock()?;
        state.review(now_us);
        let (due_us, resets) = (state.to_caller(state.refresh.due_us()), state.resets);
        if mem::take(&mut state.cx.game.refresh_wanted) {
            drop(state);
            REFRESHING.set(Some((self.address(), resets)));
            refresh();
            REFRESHING.set(None);
        }
        Ok(due_us)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").finish_non_exhaustive()
    }
}
