//! How a worker serves the lanes before the players'. Each of their sockets gets one batch a pass, which is all that a
//! flood can take.

use std::net::UdpSocket;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use super::batch::Inbox;
use super::lane::Lane;
use super::outbox::SocketOutbox;
use super::reading::{BATCHES_PER_PASS, read_port};

/// How long a source may wait for its place in the players' lane, while the newcomers' socket is never empty.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// After this long on a flood, a worker pauses. Otherwise an egress or a game server on its core would wait for the
/// scheduler's next tick, up to 4 ms a packet.
const LONGEST_RUN: Duration = Duration::from_micros(750);
const PAUSE: Duration = Duration::from_micros(20);

pub struct Strangers {
    /// Their ports. The junk lane's come before, and the players' after.
    pub newcomers: Range<usize>,
    /// When the players' lane last knew all that this worker does.
    told: Duration,
    /// Whether this pass has read any, and since when each pass has.
    has_read: bool,
    reading_since: Option<Duration>,
}

impl Strangers {
    pub fn new(listeners: &[(Lane, UdpSocket)]) -> Self {
        let first = |of| listeners.iter().position(|&(lane, _)| lane >= of).unwrap_or_default();
        let newcomers = first(Lane::Newcomers)..first(Lane::Players);
        Self { newcomers, told: Duration::ZERO, has_read: false, reading_since: None }
    }

    /// Call it before reading the players' lane. A source moves there once nothing waits here that it would overtake.
    pub fn serve(
        &mut self,
        outbox: &mut SocketOutbox,
        inbox: &mut Inbox,
        ready: impl Iterator<Item = usize>,
    ) {
        let Some(steering) = &outbox.node.steering else { return outbox.queues.changes.clear() };
        if outbox.queues.changes.is_empty() {
            self.told = outbox.now.steady;
        }
        let mut is_drained = true;
        for port in ready.filter(|&port| port < self.newcomers.end) {
            is_drained &= read_port(outbox, inbox, port, 1) || port < self.newcomers.start;
            self.has_read = true;
        }
        if !outbox.queues.changes.is_empty() && (is_drained || outbox.now.steady >= self.told + LONGEST_WAIT)
        {
            steering.apply(&mut outbox.queues.changes);
            self.told = outbox.now.steady;
            // For what has come meanwhile.
            self.newcomers.clone().for_each(|port| _ = read_port(outbox, inbox, port, BATCHES_PER_PASS));
        }
    }

    /// Call it at the end of each pass.
    pub fn pause_in_a_flood(&mut self, now: Duration) {
        if !std::mem::take(&mut self.has_read) {
            self.reading_since = None;
        } else if now >= *self.reading_since.get_or_insert(now) + LONGEST_RUN {
            thread::sleep(PAUSE);
            self.reading_since = None;
        }
    }
}
