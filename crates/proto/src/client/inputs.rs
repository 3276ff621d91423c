//! The game's latest packets, kept until they have arrived or are too old. The room for them is fixed.

use crate::recovery::{Message, Sender};
use crate::timers::{INPUT_LIFETIME_US, RECENT_INPUT_US};
use crate::wire::{Class, MessageId};

const MAX_PACKETS: usize = 256;
const MAX_BYTES: u64 = 128 << 10;

pub struct Inputs {
    /// Each message knows where it starts, counted from the first byte ever kept.
    pub sender: Sender<u64>,
    /// A ring. A payload that would wrap starts at the front instead.
    bytes: Box<[u8]>,
    /// No message starts before this.
    floor: u64,
    end: u64,
    /// Inputs that were dropped while they waited to be sent.
    pub given_up: u64,
}

impl Inputs {
    pub fn new() -> Self {
        let (sender, bytes) = (Sender::with_capacity(MAX_PACKETS), vec![0; MAX_BYTES as usize].into());
        Self { sender, bytes, floor: 0, end: 0, given_up: 0 }
    }

    pub fn has_waiting(&self) -> bool {
        !self.sender.messages.waiting().is_empty()
    }

    /// Queues a payload, in place of the oldest if there is no room. One that `is_held` waits for the handshake.
    #[inline]
    pub fn push<'p>(
        &mut self,
        now_us: u64,
        number: u32,
        parts: impl Iterator<Item = &'p [u8]> + Clone,
        is_held: bool,
    ) {
        let len: usize = parts.clone().map(<[u8]>::len).sum();
        let wraps = self.end % MAX_BYTES + len as u64 > MAX_BYTES;
        let start = if wraps { self.end.next_multiple_of(MAX_BYTES) } else { self.end };
        self.end = start + len as u64;
        if !self.has_room() {
            self.make_room(start);
        }
        let mut at = (start % MAX_BYTES) as usize;
        for part in parts {
            self.bytes[at..][..part.len()].copy_from_slice(part);
            at += part.len();
        }
        self.sender.queue(now_us, (MessageId { class: Class::Normal, number }, len, start), is_held);
    }

    #[inline]
    pub fn payload(&self, message: &Message<u64>) -> &[u8] {
        &self.bytes[(message.content % MAX_BYTES) as usize..][..message.len.into()]
    }

    /// Gives up waiting inputs that are too old. `budget` is how many the rate limit has room for.
    pub fn expire(&mut self, now_us: u64, budget: usize) {
        while let (count, Some(oldest)) =
            (self.sender.messages.waiting().len(), self.sender.messages.waiting().front())
        {
            let lifetime_us = if count > budget { RECENT_INPUT_US } else { INPUT_LIFETIME_US };
            // The latest may be the game's only connection request.
            if now_us <= oldest.queued_us + lifetime_us || (count == 1 && !oldest.was_sent()) {
                break;
            }
            self.skip_next();
        }
    }

    pub fn skip_next(&mut self) {
        self.given_up += u64::from(self.sender.messages.skip_next().is_some());
    }

    pub fn clear(&mut self) {
        self.given_up += self.sender.messages.waiting().len() as u64;
        self.sender.clear();
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.end - self.floor <= MAX_BYTES && self.sender.messages.count() < MAX_PACKETS
    }

    fn make_room(&mut self, start: u64) {
        while let Some(&Message { id, content, .. }) = self.sender.messages.oldest(Class::Normal) {
            self.floor = content;
            if self.has_room() {
                return;
            }
            self.given_up += u64::from(self.sender.messages.remove(id).is_some_and(|it| !it.was_sent()));
        }
        self.floor = start;
    }
}
