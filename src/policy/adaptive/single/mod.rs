//! One relay carries the traffic, and is left when replies go missing. Now and then another gets a trial, which
//! times it, and shows up a relay in use that still brings replies but no longer takes packets.

mod relay;
mod replies;

use super::SPARE_WAIT_US;
use super::pace::Pace;
use crate::policy::{EndpointSet, carry_over};
use crate::{Addr, MAX_ENDPOINTS};
use relay::{Chance, Relay, SHARING_US};
use replies::Replies;

/// Between trials, where replies follow the latest packet. A trial then disturbs only itself.
const CHEAP_TRIAL_INTERVAL_US: u64 = 2_400_000;
/// Where a trial scatters a second of replies over two relays, but they stay in order.
const HARMLESS_TRIAL_INTERVAL_US: u64 = 5_000_000;
/// Where it reorders them.
const COSTLY_TRIAL_INTERVAL_US: u64 = 19_000_000;
/// A trial by a dead relay is a gap for the game.
const LONGEST_TRIAL_US: u64 = 120_000;
/// A relay must be this much faster to be worth a move.
const GAIN_US: u64 = 2_500;
/// With fewer ticks unanswered, a silence may be the game's own.
const SILENT_TICKS: u32 = 2;
/// While no relay answers, the time on each doubles up to this.
const LONGEST_SEARCH_STEP_US: u64 = 1_000_000;
/// A game needs about this long, beyond the round trips, to see that its server acknowledges it again.
const SETTLING_US: u64 = 250_000;
/// How often verdicts and trials are looked at.
const REVIEW_INTERVAL_US: u64 = 50_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Single {
    relays: Vec<Relay>,
    current: usize,
    pub down: EndpointSet,
    ticks: Pace,
    replies: Replies,
    /// The ticks since the relay in use was last heard, and when the first was sent.
    unanswered: (u32, u64),
    moved_us: u64,
    /// Until then, missing replies may be another relay's fault, or the effect of the game's own pause.
    excused_until_us: u64,
    search: Option<Search>,
    trial: Trial,
    replies_go_in_turn: bool,
    next_review_us: u64,
}

/// From leaving a relay until the next reply.
#[derive(Clone, Debug)]
struct Search {
    home: usize,
    started_us: u64,
    left: EndpointSet,
    /// How often every relay has been left.
    rounds: u32,
    /// If home is heard first, it was a stall and no fault.
    may_return: bool,
}

/// The latest trial, or move.
#[derive(Clone, Debug, Default)]
struct Trial {
    relay: usize,
    started_us: u64,
    /// Ticks go to the relay until then.
    ends_us: u64,
    /// When the last trial began that was answered.
    answered_us: u64,
    /// The relay is nearly as fast as the one in use, and no two replies have come close together since.
    is_harmless: bool,
}

impl Single {
    pub fn addrs(&self) -> impl ExactSizeIterator<Item = Addr> {
        self.relays.iter().map(|relay| relay.addr)
    }

    pub fn set_endpoints(&mut self, now_us: u64, endpoints: &[Addr]) {
        let endpoints = &endpoints[..endpoints.len().min(MAX_ENDPOINTS)];
        let in_use = self.relays.get(self.current).map(|relay| relay.addr);
        self.relays = carry_over(&self.relays, |relay| relay.addr, endpoints, Relay::new);
        (self.search, self.trial.relay, self.trial.ends_us, self.next_review_us) = (None, 0, 0, 0);
        match endpoints.iter().position(|&addr| Some(addr) == in_use) {
            Some(index) => self.current = index,
            None => self.settle_on_best(now_us),
        }
        self.list_down();
    }

    /// Goes on from turns, in which every relay has just been used.
    pub fn take_over(&mut self, now_us: u64, benched: EndpointSet) {
        for (index, relay) in self.relays.iter_mut().enumerate() {
            (relay.last_sent_us, relay.asked, relay.misses, relay.is_down) = (Some(now_us), None, 0, false);
            if benched.contains(index) {
                relay.mark_down(now_us);
            }
        }
        (self.replies, self.ticks, self.search) = (Replies::default(), Pace::default(), None);
        self.settle_on_best(now_us);
        self.list_down();
    }

    pub fn reset(&mut self) {
        let mut relays = std::mem::take(&mut self.relays);
        for (index, relay) in relays.iter_mut().enumerate() {
            // Replies to earlier packets may still come, and must not be timed.
            let in_use_us = (index == self.current && !relay.is_new).then_some(self.ticks.last_us);
            let last_sent_us = relay.last_sent_us.max(in_use_us);
            *relay = Relay::new(relay.addr);
            relay.last_sent_us = last_sent_us;
        }
        *self = Self { relays, ..Self::default() };
    }

    pub fn are_round_trips_within(&self, spread_us: u64) -> bool {
        let round_trips = self.relays.iter().map(|relay| relay.round_trip_us);
        let (fastest, slowest) = (round_trips.clone().min().flatten(), round_trips.max().flatten());
        fastest.zip(slowest).is_some_and(|(fastest, slowest)| slowest - fastest <= spread_us)
    }

    /// The relay for the next tick.
    #[inline]
    pub fn pick(&mut self, now_us: u64) -> usize {
        if now_us - self.ticks.last_us > (self.ticks.interval_us * 5 / 2).max(self.replies.patience_us / 2) {
            // A server that only answers leaves the same hole, one round trip later.
            self.excuse(
                now_us + self.relays[self.current].expected_round_trip_us() + self.replies.patience_us,
            );
        }
        self.ticks.tick(now_us);
        if now_us < self.excused_until_us {
            self.replies.catch_up();
        } else if self.search.is_none() && self.replies.are_behind(now_us) {
            self.leave(now_us);
        }
        if self.unanswered.0 >= SILENT_TICKS && self.is_silent(now_us) {
            self.leave(now_us);
        }
        if now_us >= self.next_review_us
            && let Some(relay) = self.review(now_us)
        {
            self.send_aside(now_us, relay);
            return relay;
        }
        if self.unanswered.0 == 0 {
            self.unanswered.1 = now_us;
        }
        self.unanswered.0 = self.unanswered.0.saturating_add(1);
        self.current
    }

    #[inline]
    pub fn on_reply(&mut self, now_us: u64, index: usize) {
        let gap_us = self.replies.add(now_us);
        let Some(relay) = self.relays.get_mut(index) else { return };
        if index == self.current && relay.asked.is_none() && self.search.is_none() {
            (relay.last_heard_us, self.unanswered.0) = (now_us, 0);
        } else {
            self.on_news(now_us, index);
        }
        self.trial.is_harmless &= gap_us > self.replies.tick_us / 2;
    }

    /// A reply that is not just one more by the relay in use.
    #[inline(never)]
    fn on_news(&mut self, now_us: u64, index: usize) {
        let current_heard_us = self.relays[self.current].last_heard_us;
        let relay = &mut self.relays[index];
        // Twice, and not in one burst, since a stall on the player's own link makes replies late too.
        if relay.is_lingering() && relay.last_heard_us < now_us && relay.last_heard_us <= current_heard_us {
            self.replies_go_in_turn = true;
        }
        let is_answer = relay.asked.is_some();
        relay.hear(now_us);
        if index == self.current {
            self.unanswered.0 = 0;
        }
        if let Some(search) = self.search.take() {
            self.end_search(now_us, index, &search);
        }
        if is_answer {
            self.trial.answered_us = self.trial.started_us;
            self.list_down();
            if self.is_worth_a_move(now_us, index) {
                self.move_to(now_us, index);
            } else if index == self.trial.relay {
                self.trial.ends_us = 0;
            }
        }
    }

    pub fn on_send_failed(&mut self, now_us: u64, index: usize) {
        let Some(relay) = self.relays.get_mut(index) else { return };
        relay.send(now_us);
        self.trial.ends_us = 0;
        if index == self.current {
            self.leave(now_us);
        }
        self.relays[index].is_unroutable = true;
    }

    /// The game can't know yet whether the last move has helped, so calls soon after one do nothing.
    pub fn on_acks_stalled(&mut self, now_us: u64) {
        let round_trip_us = self.relays[self.current].expected_round_trip_us();
        if now_us >= self.moved_us + 2 * round_trip_us + self.replies.patience_us + SETTLING_US {
            self.leave(now_us);
            self.search.iter_mut().for_each(|search| search.may_return = false);
        }
    }

    /// Only relays that are down are probed with spare packets. A copy races its original, and so times nothing.
    pub fn next_probe_us(&self) -> Option<u64> {
        self.next_to_probe().map(|index| self.relays[index].retry_us)
    }

    pub fn probe(&mut self, now_us: u64) -> Option<usize> {
        let index = self.next_to_probe()?;
        self.send_aside(now_us, index);
        Some(index)
    }

    fn next_to_probe(&self) -> Option<usize> {
        let waiting =
            self.down.iter().filter(|&index| index != self.current && self.relays[index].asked.is_none());
        waiting.min_by_key(|&index| self.relays[index].retry_us)
    }

    fn excuse(&mut self, until_us: u64) {
        self.excused_until_us = self.excused_until_us.max(until_us);
    }

    fn send_aside(&mut self, now_us: u64, index: usize) {
        self.relays[index].send(now_us);
        // Where replies follow the latest packet, the relay in use falls silent for as long as this goes on.
        self.unanswered.0 = 0;
        self.excuse_losses_by(now_us, index);
    }

    /// A relay that had a packet just now goes on drawing replies, and may lose them.
    fn excuse_losses_by(&mut self, now_us: u64, index: usize) {
        let lasts_us = if self.replies_go_in_turn { SHARING_US } else { LONGEST_TRIAL_US };
        self.excuse(now_us + lasts_us + self.relays[index].expected_round_trip_us());
    }

    /// Whether the relay in use has had its time to answer.
    #[inline]
    fn is_silent(&self, now_us: u64) -> bool {
        let waited_us = now_us - self.unanswered.1;
        waited_us > self.replies.patience_us && waited_us > self.longest_silence_us(now_us)
    }

    #[inline(never)]
    fn longest_silence_us(&self, now_us: u64) -> u64 {
        let others = self.relays.iter().enumerate().filter(|&(index, _)| index != self.current);
        let sharing = others.filter(|(_, relay)| now_us < relay.shares_until_us()).count() as u64;
        let patience_us = match &self.search {
            Some(search) => (self.replies.patience_us << search.rounds.min(4))
                .min(LONGEST_SEARCH_STEP_US.max(self.replies.patience_us)),
            None => self.replies.patience_us,
        };
        self.relays[self.current].expected_round_trip_us() + patience_us + sharing * self.replies.tick_us
    }

    #[cold]
    fn leave(&mut self, now_us: u64) {
        let (current, relay) = (self.current, &mut self.relays[self.current]);
        let is_silence = now_us - self.replies.last_us >= self.replies.patience_us;
        let may_return = is_silence && relay.recent_failures(now_us) == 0;
        let fresh =
            Search { home: current, started_us: now_us, left: EndpointSet::default(), rounds: 0, may_return };
        let mut search = self.search.take().unwrap_or(fresh);
        search.left.insert(current);
        let next =
            self.best(now_us, search.left).filter(|&index| !self.relays[index].is_unroutable).or_else(|| {
                search.rounds += 1;
                search.left = EndpointSet::default();
                let only_current = [current].into_iter().collect();
                self.best(now_us, only_current)
            });
        if let Some(next) = next {
            self.move_to(now_us, next);
            self.relays[current].send(now_us);
        }
        (self.search, self.unanswered.0) = (Some(search), 0);
    }

    /// If no relay answered for long, the server was quiet or we were offline, so none is blamed.
    fn end_search(&mut self, now_us: u64, heard: usize, search: &Search) {
        if search.rounds > 0 || now_us > search.started_us + SHARING_US {
            self.relays.iter_mut().filter(|relay| !relay.is_unroutable).for_each(|relay| relay.asked = None);
            // The others get their trials at once.
            self.trial.answered_us = 0;
            if self.relays[self.current].last_heard_us < now_us {
                self.move_to(now_us, heard);
            }
            return;
        }
        search.left.iter().for_each(|index| self.relays[index].fail(now_us));
        if search.may_return && heard == search.home {
            self.move_to(now_us, heard);
        }
    }

    /// One that has brought a reply since the relay in use did is sure to work.
    fn best(&self, now_us: u64, excluded: EndpointSet) -> Option<usize> {
        let silent_since_us = self.relays.get(self.current).map_or(0, |relay| relay.last_heard_us);
        (0..self.relays.len()).filter(|&index| !excluded.contains(index)).min_by_key(|&index| {
            let relay = &self.relays[index];
            let is_distrusted = now_us < relay.distrusted_until_us;
            let is_unheard = relay.last_heard_us <= silent_since_us;
            (relay.is_unroutable, relay.misses, is_unheard, is_distrusted, relay.expected_round_trip_us())
        })
    }

    fn is_worth_a_move(&self, now_us: u64, index: usize) -> bool {
        let (relay, current) = (&self.relays[index], &self.relays[self.current]);
        let is_faster = |round_trip_us| current.round_trip_us.is_none_or(|now| round_trip_us + GAIN_US < now);
        // Where the relay in use fails as often, the fault is in the player's own link.
        let is_trusted = now_us >= relay.distrusted_until_us
            || relay.recent_failures(now_us) <= current.recent_failures(now_us);
        index != self.current && is_trusted && relay.round_trip_us.is_some_and(is_faster)
    }

    fn settle_on_best(&mut self, now_us: u64) {
        let fastest =
            |&index: &usize| (self.relays[index].misses, self.relays[index].expected_round_trip_us());
        self.current = (0..self.relays.len()).min_by_key(fastest).unwrap_or(0);
        self.start_trial(now_us, self.current, 0);
        (self.unanswered.0, self.trial.answered_us) = (0, now_us);
        self.excuse(now_us + SHARING_US + self.relays[self.current].expected_round_trip_us());
    }

    fn move_to(&mut self, now_us: u64, index: usize) {
        self.relays[self.current].last_sent_us = Some(now_us);
        self.excuse_losses_by(now_us, self.current);
        if self.relays[index].last_heard_us < now_us {
            self.relays[index].send(now_us);
        }
        (self.current, self.moved_us, self.unanswered.0, self.trial.answered_us) = (index, now_us, 0, now_us);
        self.start_trial(now_us, index, 0);
    }

    fn start_trial(&mut self, now_us: u64, relay: usize, length_us: u64) {
        let is_harmless = relay != self.current && self.lag_us(relay) < self.replies.tick_us;
        self.trial =
            Trial { relay, started_us: now_us, ends_us: now_us + length_us, is_harmless, ..self.trial };
    }

    /// Passes verdicts, and returns the relay for this tick if that is not the one in use.
    #[inline(never)]
    fn review(&mut self, now_us: u64) -> Option<usize> {
        if now_us < self.trial.ends_us {
            return Some(self.trial.relay);
        }
        if let Some(index) = self.relays.iter().position(|relay| relay.is_new) {
            self.trial.answered_us = now_us;
            self.start_trial(now_us, index, 0);
            self.excuse(now_us + SHARING_US + self.relays[index].expected_round_trip_us());
            return Some(index);
        }
        self.next_review_us = now_us + REVIEW_INTERVAL_US;
        let is_flowing = self.search.is_none() && now_us - self.replies.last_us < self.replies.patience_us;
        if !is_flowing || !self.judge(now_us) {
            return None;
        }
        let index = self.next_to_try(now_us)?;
        self.start_trial(now_us, index, self.trial_length_us(index));
        self.next_review_us = 0;
        Some(index)
    }

    /// Returns whether every relay that was asked has its verdict.
    fn judge(&mut self, now_us: u64) -> bool {
        let (replies, mut is_done) = (&self.replies, true);
        let chance =
            match replies.are_steady() && replies.tick_us <= LONGEST_TRIAL_US.max(self.ticks.interval_us) {
                _ if self.replies_go_in_turn => Chance::Sure,
                true => Chance::Fair,
                false => Chance::Slim,
            };
        let sharing = self.relays.iter().filter(|relay| now_us < relay.shares_until_us()).count() as u64;
        for (_, relay) in self.relays.iter_mut().enumerate().filter(|&(index, _)| index != self.current) {
            let Some(sent_us) = relay.asked.and(relay.last_sent_us) else { continue };
            let waited_us = relay.expected_round_trip_us() + replies.patience_us + sharing * replies.tick_us;
            if replies.last_us > sent_us + waited_us {
                relay.miss(now_us, chance);
            } else {
                is_done = false;
            }
        }
        self.list_down();
        is_done
    }

    fn next_to_try(&self, now_us: u64) -> Option<usize> {
        let others = (0..self.relays.len()).filter(|&index| index != self.current);
        let is_due = |&index: &usize| {
            let relay = &self.relays[index];
            relay.misses > 0 && now_us >= relay.retry_us + if relay.is_down { SPARE_WAIT_US } else { 0 }
        };
        let was_harmless = self.trial.is_harmless && self.trial.answered_us == self.trial.started_us;
        let interval_us = match (self.replies_go_in_turn, was_harmless) {
            (false, _) => CHEAP_TRIAL_INTERVAL_US,
            (true, true) => HARMLESS_TRIAL_INTERVAL_US,
            (true, false) => COSTLY_TRIAL_INTERVAL_US,
        };
        // The relay nearest in speed reorders least, and is the one to move to. The others' turn comes with age.
        let cost = |&index: &usize| {
            let relay = &self.relays[index];
            let age_us = now_us - relay.last_sent_us.unwrap_or(0);
            (relay.round_trip_us.unwrap_or(0) as i64) - (age_us / 8_000) as i64
        };
        let regular = others.clone().filter(|&index| self.relays[index].misses == 0).min_by_key(cost);
        others.clone().find(is_due).or(regular.filter(|_| now_us >= self.trial.answered_us + interval_us))
    }

    /// Where replies follow the latest packet, a relay is heard only if it is the latest at a tick of the server's.
    fn trial_length_us(&self, index: usize) -> u64 {
        if self.replies_go_in_turn {
            return 0;
        }
        let (relay, lag_us) = (&self.relays[index], self.lag_us(index));
        let stretch = if relay.is_resting() { 1 } else { 1 + 2 * u64::from(relay.misses) };
        (lag_us + stretch * self.replies.tick_us)
            .min(LONGEST_TRIAL_US)
            .saturating_sub(self.ticks.interval_us / 4)
    }

    /// How far a relay is from the one in use, each way, as far as that is known.
    fn lag_us(&self, index: usize) -> u64 {
        let round_trips = self.relays[index].round_trip_us.zip(self.relays[self.current].round_trip_us);
        round_trips.map_or(0, |(its_us, current_us)| its_us.abs_diff(current_us) / 2)
    }

    fn list_down(&mut self) {
        self.down = (0..self.relays.len()).filter(|&index| self.relays[index].is_down).collect();
    }
}
