//! How packets travel. The details choose: a `SessionKey` makes a native session, and anything else is plain.

use std::ops::Range;

use super::NEVER;
use super::context::Context;
use super::frame::Frame;
use super::packet::{Origin, Pick, Route};
use super::status::Condition;
use crate::error::Result;

/// A relay is named by its place among the context's endpoints.
pub(super) trait Transport {
    /// Frames a packet of the game's, and routes it. Only a forwarder's has an origin.
    fn outgoing(&mut self, cx: &mut Context, frame: &mut impl Frame, origin: Option<Origin>)
    -> Result<Route>;

    /// The relay for a packet that is framed later.
    fn pick(&mut self, cx: &mut Context) -> usize;

    /// Like `outgoing`, for a packet whose relay was picked before.
    fn frame(&mut self, cx: &mut Context, _pick: &Pick, frame: &mut impl Frame) -> Result<Route> {
        self.outgoing(cx, frame, None)
    }

    /// Finds the game's bytes in a datagram, and their channel. `relay` is `None` for one that an update has removed.
    fn incoming(
        &mut self,
        cx: &mut Context,
        relay: Option<usize>,
        datagram: &mut [u8],
    ) -> Option<(Range<usize>, u8)>;

    /// The length of the next packet that waits for `receive`.
    fn waiting(&self) -> Option<usize> {
        None
    }

    /// Moves that packet into `buffer`, which has room for it, and gives its channel.
    fn receive(&mut self, _buffer: &mut [u8]) -> u8 {
        0
    }

    /// Whether the next datagram could bring a packet that the game would never get.
    fn must_be_drained(&self, _cx: &Context) -> bool {
        false
    }

    /// The native protocol's version, while a session is open.
    fn version(&self) -> Option<u8> {
        None
    }

    /// When `poll_transmit` next has something.
    fn transmit_at_us(&self, cx: &Context) -> u64;

    /// Writes the next of the library's own datagrams.
    fn poll_transmit(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>>;

    /// When `review` next has work that no packet brings.
    fn review_at_us(&self) -> u64 {
        NEVER
    }

    /// Raises the events that time brings, and says which relays are healthy.
    fn review(&mut self, cx: &mut Context);

    fn condition(&self, cx: &Context) -> Condition;

    fn relay_in_use(&self) -> Option<usize>;

    /// The largest packet that the game can send now and expect to arrive.
    fn max_payload(&self, cx: &Context) -> usize {
        cx.game.max_datagram - cx.game.overhead
    }

    /// Stops sending, after a goodbye if there is one to say. The game's next packet undoes it.
    fn close(&mut self, cx: &mut Context);

    /// Undoes that without a packet.
    #[cfg(feature = "net")]
    fn reopen(&mut self, now_us: u64);

    /// It was closed, and `poll_transmit` has yet to give its last datagram.
    #[cfg(feature = "net")]
    fn is_leaving(&self) -> bool;

    /// When all relays count as silent, if nothing comes before then.
    fn all_silent_at_us(&self, timeout_us: u64) -> u64;

    fn send_failed(&mut self, cx: &mut Context, relay: usize);

    fn acks_stalled(&mut self, _cx: &mut Context) {}

    /// The game has read nothing since then.
    fn pause(&mut self, since_us: u64);

    /// The game is about to read again.
    fn resume(&mut self, now_us: u64);

    /// The local socket of a forwarder's connection has closed.
    #[cfg(feature = "net")]
    fn abandon(&mut self, _channel: u8) {}

    /// Forgets what was learned about the relays.
    fn start_afresh(&mut self, now_us: u64);
}
