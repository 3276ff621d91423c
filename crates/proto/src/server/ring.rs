//! The server's packets, from their arrival until the client has them or they are given up.

use super::{Limits, Memory};
use crate::recovery::{Fate, Unacknowledged};
use crate::timers::REPLAY_GAIN_US;
use crate::wire::{Acks, Class, Gap, MAX_PAYLOAD, MESSAGE_WINDOW};

/// What a stored packet costs besides its bytes: its entry, the allocator's share and spare room in the queues.
const BOOKKEEPING: usize = 64;
const LONGEST_BURST: usize = 32;

/// The promise to deliver every critical packet can't be kept.
pub struct Overflow;

pub struct Stored {
    pub payload: Box<[u8]>,
    pub class: Class,
    pub number: u32,
}

pub struct Ring {
    pub messages: Unacknowledged<Stored>,
    usage: Usage,
    next_critical: u32,
    pub gap: Gap,
    pub overwritten: u64,
    /// Until the client acknowledges this packet, it may not know all of the gap.
    gap_told_by: Option<u32>,
}

struct Usage {
    normal_packets: usize,
    normal_bytes: usize,
    critical_packets: usize,
    charged: usize,
    memory: Memory,
}

impl Usage {
    fn release(&mut self, message: &Stored) {
        if message.class == Class::Critical {
            self.critical_packets -= 1;
        } else {
            self.normal_packets -= 1;
            self.normal_bytes -= message.payload.len();
        }
        self.charged -= message.payload.len() + BOOKKEEPING;
        self.memory.give_back(message.payload.len() + BOOKKEEPING);
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.memory.give_back(self.charged);
    }
}

/// What storing a packet depends on.
pub struct Storing<'a> {
    pub now_us: u64,
    pub limits: &'a Limits,
    /// Nothing is being sent.
    pub holding: bool,
    /// The number of the next packet to the client.
    pub next_packet: u32,
}

impl Ring {
    pub fn new(memory: Memory) -> Self {
        Self {
            messages: Unacknowledged::with_capacity(0),
            usage: Usage { normal_packets: 0, normal_bytes: 0, critical_packets: 0, charged: 0, memory },
            next_critical: 0,
            gap: Gap::default(),
            overwritten: 0,
            gap_told_by: None,
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.messages.waiting().is_empty()
    }

    /// Queues a normal or critical packet. Returns false if there is no memory even for this one alone.
    pub fn store(
        &mut self,
        at: &Storing,
        class: Class,
        number: u32,
        payload: &[u8],
    ) -> Result<bool, Overflow> {
        let Limits { ring_packets, ring_bytes, critical_packets, memory_bytes, .. } = *at.limits;
        let is_critical = class == Class::Critical;
        // While sending, the limit is doubled for what is in flight, so that the gap stops growing once a replay starts.
        let stretch = if at.holding { 1 } else { 2 };
        if is_critical
            && (self.usage.critical_packets >= stretch * critical_packets || payload.len() > MAX_PAYLOAD)
        {
            return Err(Overflow);
        }
        while !is_critical
            && (self.usage.normal_packets >= stretch * ring_packets
                || self.usage.normal_bytes + payload.len() > stretch * ring_bytes)
            && self.overwrite_oldest(at.next_packet)
        {}
        // The last of the memory is for those who are playing, and the last of each share for critical packets.
        let reserve = memory_bytes / 64;
        let cap = if at.holding { memory_bytes - 2 * reserve } else { memory_bytes };
        let cost = payload.len() + BOOKKEEPING;
        while !self.usage.memory.take(cost, cap - reserve) {
            if self.overwrite_oldest(at.next_packet) {
                continue;
            }
            if !is_critical {
                return Ok(false);
            }
            if self.usage.memory.take(cost, cap) {
                break;
            }
            return Err(Overflow);
        }
        self.usage.charged += cost;
        if is_critical {
            self.usage.critical_packets += 1;
            self.next_critical = number + 1;
        } else {
            self.usage.normal_packets += 1;
            self.usage.normal_bytes += payload.len();
        }
        let stored = Stored { payload: payload.into(), class, number };
        self.messages.queue(at.now_us, stored, is_critical || at.holding);
        Ok(true)
    }

    fn overwrite_oldest(&mut self, next_packet: u32) -> bool {
        let oldest = self.messages.oldest(|stored| stored.class == Class::Normal).map(|it| it.queued_us);
        let Some(oldest) = oldest.and_then(|queued_us| self.messages.remove(queued_us)) else { return false };
        self.usage.release(&oldest);
        self.give_up(oldest.number, next_packet);
        true
    }

    /// Adds a normal message to the gap. No older one may be stored.
    pub fn give_up(&mut self, number: u32, next_packet: u32) {
        if self.gap_told_by.replace(next_packet).is_none() {
            self.gap.start = number;
        }
        self.gap.end = number + 1;
        self.overwritten += 1;
    }

    /// Takes the oldest waiting message, for packet number `packet`.
    pub fn send_next(&mut self, now_us: u64, packet: u32) -> Result<Option<&Stored>, Overflow> {
        match self.messages.send_next(now_us, packet) {
            // The client would acknowledge so old a message, and then drop it for a repeat.
            Some(&Stored { class: Class::Critical, number, .. })
                if (self.next_critical - number) as usize > MESSAGE_WINDOW =>
            {
                Err(Overflow)
            }
            next => Ok(next),
        }
    }

    /// The age of the oldest waiting message.
    pub fn waited_us(&self, now_us: u64) -> u64 {
        self.messages.waiting().front().map_or(0, |oldest| now_us.saturating_sub(oldest.queued_us))
    }

    /// How many to send at once, so that a replay gains on the game server however fast that sends.
    pub fn burst_length(&self, now_us: u64) -> usize {
        let (waiting, span_us) = (self.messages.waiting().len(), self.waited_us(now_us).max(REPLAY_GAIN_US));
        (1 + (waiting as u64 * REPLAY_GAIN_US / span_us) as usize).min(LONGEST_BURST).min(waiting)
    }

    pub fn acknowledge(&mut self, now_us: u64, acks: Acks, path_works: bool) -> Result<(), Overflow> {
        self.gap_told_by.take_if(|packet| acks.latest >= *packet);
        let mut outcome = Ok(());
        self.messages.acknowledge(now_us, acks, path_works, |stored, fate| {
            self.usage.release(&stored);
            if (stored.class, fate) == (Class::Critical, Fate::Lost) {
                outcome = Err(Overflow);
            }
        });
        self.messages.shrink();
        outcome
    }

    pub fn rewind(&mut self) {
        self.messages.rewind();
        self.messages.shrink();
    }
}
