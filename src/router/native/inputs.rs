//! The game's latest packets, kept in case their relay turns out to be dead. The room for them is fixed.

use std::collections::VecDeque;

use relaykit_wire::{Acks, REORDER_US};

const MAX_PACKETS: usize = 256;
const MAX_BYTES: usize = 128 << 10;
/// An older input would do the game more harm than good.
const FRESH_US: u64 = 1_000_000;
/// A packet that waits for the handshake has never had its chance, and may be the game's only connection request.
const FIRST_FRESH_US: u64 = 10_000_000;
/// After a longer break, everything at once could use up the rate limit that new inputs need.
const SHORT_BREAK_US: u64 = 500_000;
/// So many of those that waited for the handshake are sent, however busy the game is.
const MIN_FIRST_PACKETS: usize = 32;

pub struct Inputs {
    /// Oldest first.
    entries: VecDeque<Input>,
    /// Their payloads, end to end.
    bytes: VecDeque<u8>,
    /// Whether any may be waiting. It spares each poll a search.
    is_backlogged: bool,
}

struct Input {
    message: u32,
    len: usize,
    made_us: u64,
    /// The packet that last carried it, and when.
    carried: Option<(u32, u64)>,
    state: Progress,
    /// The relays changed under it, so its loss would be no ordinary one.
    owed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    InFlight,
    Settled,
}

impl Input {
    fn is_stale(&self, now_us: u64) -> bool {
        now_us > self.made_us + if self.carried.is_some() { FRESH_US } else { FIRST_FRESH_US }
    }
}

pub struct Waiting<'a> {
    pub message: u32,
    pub parts: [&'a [u8]; 2],
    pub is_copy: bool,
}

impl Inputs {
    pub fn new() -> Self {
        let (entries, bytes) = (VecDeque::with_capacity(MAX_PACKETS), VecDeque::with_capacity(MAX_BYTES));
        Self { entries, bytes, is_backlogged: false }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
        self.is_backlogged = false;
    }

    /// Keeps a payload that `packet` carries, or that waits for the handshake.
    pub fn push<'p>(
        &mut self,
        now_us: u64,
        message: u32,
        packet: Option<u32>,
        parts: impl Iterator<Item = &'p [u8]> + Clone,
    ) {
        let len = parts.clone().map(<[u8]>::len).sum();
        while let Some(oldest) = self.entries.front()
            && (oldest.state == Progress::Settled
                || self.entries.len() == MAX_PACKETS
                || self.bytes.len() + len > MAX_BYTES)
        {
            // The first packets of a session outrank any later one.
            if oldest.state == Progress::Waiting && oldest.carried.is_none() && !oldest.is_stale(now_us) {
                return;
            }
            self.bytes.drain(..oldest.len);
            self.entries.pop_front();
        }
        parts.for_each(|part| self.bytes.extend(part));
        let state = if packet.is_some() { Progress::InFlight } else { Progress::Waiting };
        let carried = packet.map(|packet| (packet, now_us));
        self.entries.push_back(Input { message, len, made_us: now_us, carried, state, owed: false });
    }

    /// Settles what has arrived. On a `sound` path, so is what a later input has overtaken: that is ordinary loss.
    pub fn acknowledge(&mut self, acks: Acks, sound: bool) {
        let mut overtaken_us = 0;
        for input in self.entries.iter_mut().rev().filter(|input| input.state != Progress::Settled) {
            let Some((packet, sent_us)) = input.carried else { continue };
            let is_in_flight = input.state == Progress::InFlight;
            if acks.contains(packet) {
                input.state = Progress::Settled;
                overtaken_us = overtaken_us.max(if is_in_flight && sound { sent_us } else { 0 });
            } else if is_in_flight && sent_us + REORDER_US <= overtaken_us {
                input.state = if input.owed { Progress::Waiting } else { Progress::Settled };
                self.is_backlogged |= input.owed;
            }
        }
    }

    pub fn owe_flights(&mut self) {
        self.entries.iter_mut().for_each(|input| input.owed = true);
    }

    /// Queues what is unacknowledged to be sent again. If that is more than the rate limit has `room` for, the first
    /// packets of a session matter most, and otherwise the newest.
    pub fn rewind(&mut self, now_us: u64, room: usize) {
        let is_open = |input: &Input| input.state != Progress::Settled && !input.is_stale(now_us);
        let (open, mut older) = (self.entries.iter().filter(|input| is_open(input)).count(), 0);
        for input in &mut self.entries {
            let is_wanted = is_open(input) && {
                older += 1;
                match input.carried {
                    None => older <= room.max(MIN_FIRST_PACKETS),
                    Some(_) => open - older < room || now_us < input.made_us + SHORT_BREAK_US,
                }
            };
            input.state = if is_wanted { Progress::Waiting } else { Progress::Settled };
            self.is_backlogged |= is_wanted;
        }
    }

    pub fn is_backlogged(&self) -> bool {
        self.is_backlogged
    }

    /// The oldest that waits to be sent.
    pub fn waiting(&mut self, now_us: u64) -> Option<Waiting<'_>> {
        let mut start = 0;
        for input in self.entries.iter_mut().take_while(|_| self.is_backlogged) {
            if input.state == Progress::Waiting && input.is_stale(now_us) {
                input.state = Progress::Settled;
            } else if input.state == Progress::Waiting {
                let ((front, back), end) = (self.bytes.as_slices(), start + input.len);
                let parts = [
                    &front[start.min(front.len())..end.min(front.len())],
                    &back[start.saturating_sub(front.len())..end.saturating_sub(front.len())],
                ];
                return Some(Waiting { message: input.message, parts, is_copy: input.carried.is_some() });
            }
            start += input.len;
        }
        self.is_backlogged = false;
        None
    }

    /// Records that `packet` carries what [`waiting`](Self::waiting) gave.
    pub fn launched(&mut self, now_us: u64, packet: u32) {
        if let Some(input) = self.entries.iter_mut().find(|input| input.state == Progress::Waiting) {
            (input.carried, input.state) = (Some((packet, now_us)), Progress::InFlight);
        }
    }
}
