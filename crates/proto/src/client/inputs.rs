//! The game's latest packets, kept in case their relay turns out to be dead. The room for them is fixed.

use std::collections::VecDeque;

use crate::recovery::{Message, Unacknowledged};
use crate::timers::{INPUT_LIFETIME_US, RECENT_INPUT_US, UNSENT_INPUT_LIFETIME_US};
use crate::wire::Acks;

const MAX_PACKETS: usize = 256;
const MAX_BYTES: usize = 128 << 10;
/// So many of those that waited for the handshake are sent, however busy the game is.
const MIN_FIRST_PACKETS: usize = 32;

pub struct Inputs {
    messages: Unacknowledged<Input>,
    /// The payloads, end to end. Those of finished messages stay until their room is needed.
    bytes: VecDeque<u8>,
    /// How many bytes have left the front of `bytes`.
    drained: u64,
    backlog: Backlog,
}

struct Input {
    number: u32,
    /// Counted from the first byte ever kept.
    start: u64,
    len: usize,
}

#[derive(PartialEq)]
enum Backlog {
    /// No relay has worked in this session yet.
    Held,
    /// It may be more than the rate limit has room for.
    Untrimmed,
    Ready,
}

/// The next input to send.
pub struct Waiting<'a> {
    pub number: u32,
    pub parts: [&'a [u8]; 2],
    pub was_sent: bool,
}

fn is_stale(message: &Message<Input>, now_us: u64) -> bool {
    now_us > message.queued_us + if message.was_sent() { INPUT_LIFETIME_US } else { UNSENT_INPUT_LIFETIME_US }
}

impl Inputs {
    pub fn new() -> Self {
        let (messages, bytes) =
            (Unacknowledged::with_capacity(MAX_PACKETS), VecDeque::with_capacity(MAX_BYTES));
        Self { messages, bytes, drained: 0, backlog: Backlog::Held }
    }

    pub fn clear(&mut self) {
        self.messages.clear();
        self.backlog = Backlog::Held;
    }

    /// Keeps a payload that `packet` carries, or that waits for the handshake.
    #[inline]
    pub fn push<'p>(
        &mut self,
        now_us: u64,
        number: u32,
        packet: Option<u32>,
        parts: impl Iterator<Item = &'p [u8]> + Clone,
    ) {
        let len = parts.clone().map(<[u8]>::len).sum();
        if self.has_room(len) || self.make_room(now_us, len) {
            let input = Input { number, start: self.drained + self.bytes.len() as u64, len };
            parts.for_each(|part| self.bytes.extend(part));
            match packet {
                Some(packet) => self.messages.record_sent(now_us, input, packet),
                None => self.messages.queue(now_us, input, false),
            }
        }
    }

    #[inline]
    pub fn acknowledge(&mut self, now_us: u64, acks: Acks, path_works: bool) {
        self.messages.acknowledge(now_us, acks, path_works, |_, _| {});
    }

    pub fn path_changed(&mut self) {
        self.messages.path_changed();
    }

    /// Queues what is unacknowledged to be sent again, by a relay that works.
    pub fn rewind(&mut self) {
        self.messages.rewind();
        self.backlog = Backlog::Untrimmed;
    }

    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.backlog != Backlog::Held && !self.messages.waiting().is_empty()
    }

    /// `budget` is how many packets the rate limit has room for.
    pub fn next_waiting(&mut self, now_us: u64, budget: usize) -> Option<Waiting<'_>> {
        if self.backlog == Backlog::Held {
            return None;
        }
        self.messages.retain_waiting(|message| !is_stale(message, now_us));
        if std::mem::replace(&mut self.backlog, Backlog::Ready) == Backlog::Untrimmed {
            self.trim(now_us, budget);
        }
        let message = self.messages.waiting().front()?;
        let (start, (front, back)) =
            ((message.content.start - self.drained) as usize, self.bytes.as_slices());
        let end = start + message.content.len;
        let parts = [
            &front[start.min(front.len())..end.min(front.len())],
            &back[start.saturating_sub(front.len())..end.saturating_sub(front.len())],
        ];
        Some(Waiting { number: message.content.number, parts, was_sent: message.was_sent() })
    }

    /// Records that `packet` carries what [`next_waiting`](Self::next_waiting) gave.
    pub fn sent_waiting(&mut self, now_us: u64, packet: u32) {
        self.messages.send_next(now_us, packet);
    }

    /// Where the backlog exceeds the budget, the first packets of a session matter most, and otherwise the newest.
    fn trim(&mut self, now_us: u64, budget: usize) {
        let (count, mut place) = (self.messages.waiting().len(), 0);
        self.messages.retain_waiting(|message| {
            place += 1;
            match message.was_sent() {
                false => place <= budget.max(MIN_FIRST_PACKETS),
                true => count - place < budget || now_us < message.queued_us + RECENT_INPUT_US,
            }
        });
    }

    #[inline]
    fn has_room(&self, len: usize) -> bool {
        self.messages.count() < MAX_PACKETS && self.bytes.len() + len <= MAX_BYTES
    }

    /// Gives up the oldest inputs, unless they are the first of a session, which matter more than any later one.
    fn make_room(&mut self, now_us: u64, len: usize) -> bool {
        loop {
            let oldest = self.messages.oldest(|_| true);
            let unused = oldest.map_or(self.bytes.len(), |it| (it.content.start - self.drained) as usize);
            self.bytes.drain(..unused);
            self.drained += unused as u64;
            match oldest {
                _ if self.has_room(len) => return true,
                Some(oldest) if oldest.was_sent() || is_stale(oldest, now_us) => {
                    self.messages.remove(oldest.queued_us);
                }
                _ => return false,
            }
        }
    }
}
