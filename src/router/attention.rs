//! Whether the game reads its socket. While it does not, as in a level load, silence says nothing of the relays.

/// Longer than the time between two rounds of a native session's probes, whose answers a running game reads.
const PAUSE_US: u64 = 1_200_000;

/// Times are on the callers' clock, so that a packet call only has to store one.
#[derive(Default)]
pub(super) struct Attention {
    /// When a datagram was last handed in, or one of the library's sockets had none waiting.
    pub read_us: u64,
    /// When the game last made another call that only its loop makes.
    pub called_us: u64,
    /// The deadline that the game was last given. Until then it may sleep on its socket.
    pub deadline_us: u64,
    pub is_paused: bool,
}

impl Attention {
    /// Since when the game has not been reading. Where a socket of the library's knows that, other calls don't count.
    pub fn paused_since_us(&self, now_us: u64, has_socket: bool) -> Option<u64> {
        let last_us = if has_socket { self.read_us } else { self.looked_us() };
        (now_us >= last_us.max(self.deadline_us).saturating_add(PAUSE_US)).then_some(last_us)
    }

    /// A silence is known only up to then. A game that has made no call since may be loading, and not asleep.
    pub fn looked_us(&self) -> u64 {
        self.read_us.max(self.called_us)
    }
}
