//! The server's packets, from their arrival until the client has them or they are given up.

use std::collections::VecDeque;

use relaykit_wire::{Acks, Class, Gap, MAX_PAYLOAD, MESSAGE_WINDOW, REORDER_US};

use crate::{Limits, Memory};

/// What a stored packet costs besides its bytes: its entry, the allocator's share and spare room in the queues.
const BOOKKEEPING: usize = 64;
/// With no later game packet to judge by, an owed packet counts as lost this long after it was sent.
const OWED_PATIENCE_US: u64 = 300_000;
/// Any other waits longer, since a failover may still ask for it.
const PATIENCE_US: u64 = 3_000_000;
/// One turn of a replay makes up for this much of the server's time, on top of one packet.
const TURN_SHARE_US: u64 = 10_000;
const LONGEST_TURN: usize = 32;
/// A packet that is lost so often can't arrive: the path or the game's buffer has no room for it.
const MAX_LOSSES: u8 = 50;

/// The promise to deliver every critical packet can't be kept.
pub struct Overflow;

pub struct Message {
    pub payload: Box<[u8]>,
    pub class: Class,
    pub number: u32,
    /// Its arrival, in microseconds, made unique so that it gives the order.
    order: u64,
    /// It is sent until it arrives. Losing any other on a working path is the game's business.
    owed: bool,
    /// How often a working path has lost it.
    losses: u8,
}

struct Flight {
    packet: u32,
    sent_us: u64,
    message: Message,
}

pub struct Ring {
    /// Oldest first.
    waiting: VecDeque<Message>,
    /// By packet number.
    flights: VecDeque<Flight>,
    usage: Usage,
    last_order: u64,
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
    fn release(&mut self, message: &Message) {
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
            waiting: VecDeque::new(),
            flights: VecDeque::new(),
            usage: Usage { normal_packets: 0, normal_bytes: 0, critical_packets: 0, charged: 0, memory },
            last_order: 0,
            next_critical: 0,
            gap: Gap::default(),
            overwritten: 0,
            gap_told_by: None,
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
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
        // What is in flight gets room of its own, so that the gap stops growing once a replay starts.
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
        self.last_order = at.now_us.max(self.last_order + 1);
        let (order, owed) = (self.last_order, is_critical || at.holding);
        self.waiting.push_back(Message { payload: payload.into(), class, number, order, owed, losses: 0 });
        Ok(true)
    }

    fn overwrite_oldest(&mut self, next_packet: u32) -> bool {
        let is_normal = |message: &Message| message.class == Class::Normal;
        let waiting = self.waiting.iter().position(is_normal);
        let flying = (0..self.flights.len())
            .filter(|&index| is_normal(&self.flights[index].message))
            .min_by_key(|&index| self.flights[index].message.order)
            .filter(|&index| {
                waiting.is_none_or(|at| self.flights[index].message.order < self.waiting[at].order)
            });
        let oldest = match flying {
            Some(index) => self.flights.remove(index).map(|flight| flight.message),
            None => waiting.and_then(|index| self.waiting.remove(index)),
        };
        let Some(oldest) = oldest else { return false };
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
    pub fn launch(&mut self, now_us: u64, packet: u32) -> Option<&Message> {
        let message = self.waiting.pop_front()?;
        self.flights.push_back(Flight { packet, sent_us: now_us, message });
        self.flights.back().map(|flight| &flight.message)
    }

    /// The age of the oldest waiting message.
    pub fn waited_us(&self, now_us: u64) -> u64 {
        self.waiting.front().map_or(0, |oldest| now_us.saturating_sub(oldest.order))
    }

    /// How many to send in one turn, so that a replay gains on the server however fast that sends.
    pub fn turn_length(&self, now_us: u64) -> usize {
        let span_us = self.waited_us(now_us).max(TURN_SHARE_US);
        (1 + (self.waiting.len() as u64 * TURN_SHARE_US / span_us) as usize)
            .min(LONGEST_TURN)
            .min(self.waiting.len())
    }

    /// Forgets what has arrived. If the path is `sound`, also settles what it has lost.
    pub fn acknowledge(&mut self, now_us: u64, acks: Acks, sound: bool) -> Result<(), Overflow> {
        self.gap_told_by.take_if(|packet| acks.latest >= *packet);
        let covered = self.flights.partition_point(|flight| flight.packet <= acks.latest);
        let arrived = self.flights.range(..covered).rfind(|flight| acks.contains(flight.packet));
        let overtaken_us = arrived.map_or(0, |flight| flight.sent_us);
        let mut undecided = 0;
        for _ in 0..covered {
            let Flight { packet, sent_us, message } = &self.flights[undecided];
            let patience_us = if message.owed { OWED_PATIENCE_US } else { PATIENCE_US };
            let is_lost = sound && (sent_us + REORDER_US <= overtaken_us || sent_us + patience_us <= now_us);
            let has_arrived = acks.contains(*packet);
            if !has_arrived && !is_lost {
                undecided += 1;
            } else if let Some(Flight { message, .. }) = self.flights.remove(undecided) {
                if !has_arrived && message.owed && message.losses < MAX_LOSSES {
                    self.requeue(Message { losses: message.losses + 1, ..message })?;
                } else if has_arrived || message.class != Class::Critical {
                    self.usage.release(&message);
                } else {
                    return Err(Overflow);
                }
            }
        }
        shrink(&mut self.waiting);
        shrink(&mut self.flights);
        Ok(())
    }

    /// What is in flight may be on a dead path, though a new one will overtake it.
    pub fn owe_flights(&mut self) {
        self.flights.iter_mut().for_each(|flight| flight.message.owed = true);
    }

    /// Puts everything that is unacknowledged back in the queue.
    pub fn rewind(&mut self) -> Result<(), Overflow> {
        while let Some(Flight { message, .. }) = self.flights.pop_back() {
            self.requeue(Message { owed: true, ..message })?;
        }
        shrink(&mut self.flights);
        Ok(())
    }

    fn requeue(&mut self, message: Message) -> Result<(), Overflow> {
        // The client would acknowledge so old a message, and then drop it for a repeat.
        if message.class == Class::Critical && (self.next_critical - message.number) as usize > MESSAGE_WINDOW
        {
            return Err(Overflow);
        }
        self.waiting.insert(self.waiting.partition_point(|other| other.order < message.order), message);
        Ok(())
    }
}

fn shrink<T>(queue: &mut VecDeque<T>) {
    if queue.capacity() > 32 + 4 * queue.len() {
        queue.shrink_to(16 + 2 * queue.len());
    }
}
