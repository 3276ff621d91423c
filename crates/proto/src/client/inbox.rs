//! The server's packets that wait for the game: those that shared a datagram, or came in pieces. The room is fixed.

use std::collections::VecDeque;

const MAX_PACKETS: usize = 256;
const MAX_BYTES: usize = 64 << 10;

pub struct Inbox {
    lens: VecDeque<u16>,
    bytes: VecDeque<u8>,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self { lens: VecDeque::with_capacity(MAX_PACKETS), bytes: VecDeque::with_capacity(MAX_BYTES) }
    }

    /// Returns false if there is no room.
    pub(super) fn push(&mut self, payload: &[u8]) -> bool {
        let fits = self.lens.len() < MAX_PACKETS && self.bytes.len() + payload.len() <= MAX_BYTES;
        if fits {
            self.lens.push_back(payload.len() as u16);
            self.bytes.extend(payload);
        }
        fits
    }

    /// Returns how many packets it dropped.
    pub(super) fn clear(&mut self) -> u64 {
        self.bytes.clear();
        self.lens.drain(..).count() as u64
    }

    /// The length of the oldest packet.
    #[inline]
    pub fn next_len(&self) -> Option<usize> {
        self.lens.front().map(|&len| len.into())
    }

    /// Moves the oldest packet into `out`, which must have room for it.
    pub fn pop(&mut self, out: &mut [u8]) {
        let len = self.lens.pop_front().map_or(0, usize::from);
        let (front, back) = self.bytes.as_slices();
        let (first, second) = out[..len].split_at_mut(len.min(front.len()));
        first.copy_from_slice(&front[..first.len()]);
        second.copy_from_slice(&back[..second.len()]);
        self.bytes.drain(..len);
    }
}
