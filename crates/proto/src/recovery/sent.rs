//! One end's messages, from when they are queued until they are acknowledged or given up.
//!
//! What a working path loses is the game's business, as with any UDP. Only must-deliver messages are sent again,
//! and a change of path makes all that are in flight so.

use std::collections::VecDeque;

use super::RoundTrip;
use crate::timers::{LOSS_US, MUST_DELIVER_LOSS_US, REORDER_US};
use crate::wire::Acks;

/// A message that is lost so often can't arrive: the path or the game's buffer has no room for it.
const MAX_LOSSES: u8 = 50;
/// The round trip is sampled this often at most, which keeps the sorting off most packets.
const SAMPLE_EVERY_PACKETS: u32 = 32;

pub struct Message<T> {
    pub content: T,
    /// Made unique, so that it gives the messages' order.
    pub queued_us: u64,
    /// The packet that last carried it, or 0.
    packet: u32,
    sent_us: u64,
    must_deliver: bool,
    losses: u8,
}

impl<T> Message<T> {
    pub fn was_sent(&self) -> bool {
        self.packet != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Arrived,
    Lost,
}

pub struct Unacknowledged<T> {
    /// Oldest first.
    waiting: VecDeque<Message<T>>,
    /// By packet number.
    in_flight: VecDeque<Message<T>>,
    last_queued_us: u64,
    /// It includes the other end's delay before it acknowledges.
    round_trip: RoundTrip,
    next_sample: u32,
}

impl<T> Unacknowledged<T> {
    /// It does not allocate while it holds at most `capacity` messages.
    pub fn with_capacity(capacity: usize) -> Self {
        let [waiting, in_flight] = [capacity; 2].map(VecDeque::with_capacity);
        Self { waiting, in_flight, last_queued_us: 0, round_trip: RoundTrip::default(), next_sample: 0 }
    }

    pub fn count(&self) -> usize {
        self.waiting.len() + self.in_flight.len()
    }

    /// The messages to send, oldest first.
    pub fn waiting(&self) -> &VecDeque<Message<T>> {
        &self.waiting
    }

    /// Adds a message to those that wait.
    pub fn queue(&mut self, now_us: u64, content: T, must_deliver: bool) {
        let message = self.new_message(now_us, content, must_deliver);
        self.waiting.push_back(message);
    }

    /// Adds a message that `packet` has just carried, ahead of any that wait.
    #[inline]
    pub fn record_sent(&mut self, now_us: u64, content: T, packet: u32) {
        let message = self.new_message(now_us, content, false);
        self.in_flight.push_back(Message { packet, sent_us: now_us, ..message });
    }

    /// Takes the oldest waiting message, for `packet` to carry.
    pub fn send_next(&mut self, now_us: u64, packet: u32) -> Option<&T> {
        let message = self.waiting.pop_front()?;
        self.in_flight.push_back(Message { packet, sent_us: now_us, ..message });
        self.in_flight.back().map(|message| &message.content)
    }

    /// Takes the other end's acknowledgements, and hands each message that is finished to `finish`. A message counts
    /// as lost only while the `path_works`.
    #[inline]
    pub fn acknowledge(
        &mut self,
        now_us: u64,
        acks: Acks,
        path_works: bool,
        mut finish: impl FnMut(T, Fate),
    ) {
        let covered = self.in_flight.partition_point(|message| message.packet <= acks.latest);
        let newest = self.in_flight.range(..covered).rfind(|message| acks.contains(message.packet));
        let overtaken_us = newest.map_or(0, |message| message.sent_us);
        if newest.is_some() && acks.latest >= self.next_sample {
            self.round_trip.add(now_us.saturating_sub(overtaken_us));
            self.next_sample = acks.latest.saturating_add(SAMPLE_EVERY_PACKETS);
        }
        self.forget_late_arrivals(acks, &mut finish);

        let mut undecided = 0;
        for _ in 0..covered {
            let message = &self.in_flight[undecided];
            let has_arrived = acks.contains(message.packet);
            if !(has_arrived || path_works && self.is_lost(now_us, message, overtaken_us)) {
                undecided += 1;
                continue;
            }
            match self.in_flight.remove(undecided) {
                Some(message) if has_arrived => finish(message.content, Fate::Arrived),
                Some(message) if message.must_deliver && message.losses < MAX_LOSSES => {
                    self.requeue(Message { losses: message.losses + 1, ..message });
                }
                Some(message) => finish(message.content, Fate::Lost),
                None => {}
            }
        }
    }

    /// Marks what is in flight to be sent again if it is lost, since it may be on a dead path.
    pub fn path_changed(&mut self) {
        self.in_flight.iter_mut().for_each(|message| message.must_deliver = true);
    }

    /// Queues everything that is in flight to be sent again.
    pub fn rewind(&mut self) {
        while let Some(message) = self.in_flight.pop_back() {
            self.requeue(Message { must_deliver: true, ..message });
        }
    }

    /// The oldest message whose content is `wanted`.
    pub fn oldest(&self, wanted: impl Fn(&T) -> bool) -> Option<&Message<T>> {
        let is_wanted = |message: &&Message<T>| wanted(&message.content);
        let candidates = self.in_flight.iter().filter(is_wanted).chain(self.waiting.iter().find(is_wanted));
        candidates.min_by_key(|message| message.queued_us)
    }

    /// Gives up the message that was queued at this time.
    pub fn remove(&mut self, queued_us: u64) -> Option<T> {
        let take = |queue: &mut VecDeque<Message<T>>| {
            queue.remove(queue.iter().position(|message| message.queued_us == queued_us)?)
        };
        take(&mut self.in_flight).or_else(|| take(&mut self.waiting)).map(|message| message.content)
    }

    /// Gives up the waiting messages that `keep` refuses. It sees them oldest first.
    pub fn retain_waiting(&mut self, keep: impl FnMut(&Message<T>) -> bool) {
        self.waiting.retain(keep);
    }

    /// For a new session, whose packets are numbered anew.
    pub fn clear(&mut self) {
        self.waiting.clear();
        self.in_flight.clear();
        self.next_sample = 0;
    }

    /// Frees the room that a backlog has left.
    pub fn shrink(&mut self) {
        for queue in [&mut self.waiting, &mut self.in_flight] {
            if queue.capacity() > 32 + 4 * queue.len() {
                queue.shrink_to(16 + 2 * queue.len());
            }
        }
    }

    #[inline]
    fn new_message(&mut self, now_us: u64, content: T, must_deliver: bool) -> Message<T> {
        self.last_queued_us = now_us.max(self.last_queued_us + 1);
        Message { content, queued_us: self.last_queued_us, packet: 0, sent_us: 0, must_deliver, losses: 0 }
    }

    /// For a message whose packet is not acknowledged, though a later one is.
    fn is_lost(&self, now_us: u64, message: &Message<T>, overtaken_us: u64) -> bool {
        let timeout_us = if message.must_deliver { MUST_DELIVER_LOSS_US } else { LOSS_US };
        let timeout_us = timeout_us.max(self.round_trip.timeout_us() + REORDER_US);
        message.sent_us + REORDER_US <= overtaken_us || message.sent_us + timeout_us <= now_us
    }

    /// A message that waits to be sent again may turn out to have arrived. Only the next is looked at, so that a long
    /// replay costs an acknowledgement no search.
    #[inline]
    fn forget_late_arrivals(&mut self, acks: Acks, finish: &mut impl FnMut(T, Fate)) {
        while self.waiting.front().is_some_and(|message| message.was_sent() && acks.contains(message.packet))
            && let Some(message) = self.waiting.pop_front()
        {
            finish(message.content, Fate::Arrived);
        }
    }

    fn requeue(&mut self, message: Message<T>) {
        let place = self.waiting.partition_point(|other| other.queued_us < message.queued_us);
        self.waiting.insert(place, message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000;

    /// Message `n` went in packet `n`, `n` times 10 ms after the start.
    fn sent(count: u32, must_deliver: bool) -> Unacknowledged<u32> {
        let mut messages = Unacknowledged::with_capacity(0);
        for number in 1..=count {
            messages.queue(u64::from(number) * 10 * MS, number, must_deliver);
            messages.send_next(u64::from(number) * 10 * MS, number);
        }
        messages
    }

    fn acknowledge(
        messages: &mut Unacknowledged<u32>,
        now_ms: u64,
        packets: &[u32],
        works: bool,
    ) -> Vec<(u32, Fate)> {
        let (mut acks, mut fates) = (Acks::default(), Vec::new());
        packets.iter().for_each(|&packet| acks.insert(packet));
        messages.acknowledge(now_ms * MS, acks, works, |number, fate| fates.push((number, fate)));
        fates
    }

    fn waiting(messages: &Unacknowledged<u32>) -> Vec<u32> {
        messages.waiting().iter().map(|message| message.content).collect()
    }

    #[test]
    fn a_message_is_lost_once_a_much_later_one_has_arrived_on_a_working_path() {
        assert_eq!(acknowledge(&mut sent(3, false), 70, &[3], true), [(1, Fate::Lost), (3, Fate::Arrived)]);
        assert_eq!(acknowledge(&mut sent(3, false), 70, &[3], false), [(3, Fate::Arrived)]);
    }

    #[test]
    fn a_must_deliver_message_is_queued_again_until_it_has_been_lost_too_often() {
        let mut messages = sent(1, true);
        for packet in 2..=u32::from(MAX_LOSSES) + 1 {
            assert_eq!(acknowledge(&mut messages, u64::from(packet) * 400, &[2 * packet - 1], true), []);
            assert_eq!(messages.send_next(u64::from(packet) * 400 * MS, 2 * packet), Some(&1));
        }
        assert_eq!(acknowledge(&mut messages, 60_000, &[1_000], true), [(1, Fate::Lost)]);
    }

    #[test]
    fn a_long_round_trip_lengthens_the_timeout() {
        let mut messages = sent(2, true);
        acknowledge(&mut messages, 520, &[2], true);
        assert_eq!((messages.count(), waiting(&messages)), (1, vec![]));
        acknowledge(&mut messages, 530, &[2], true);
        assert_eq!(waiting(&messages), [1]);
    }

    #[test]
    fn a_rewind_keeps_the_order_and_a_late_acknowledgement_spares_the_copy() {
        let mut messages = sent(3, false);
        messages.queue(40 * MS, 4, false);
        messages.rewind();
        assert_eq!(waiting(&messages), [1, 2, 3, 4]);
        assert_eq!(acknowledge(&mut messages, 50, &[1], true), [(1, Fate::Arrived)]);
        assert_eq!(waiting(&messages), [2, 3, 4]);
    }
}
