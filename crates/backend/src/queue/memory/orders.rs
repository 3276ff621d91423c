//! Bans and ended seats, numbered in the order in which they were made.

use std::ops::Bound::{Excluded, Unbounded};

use serde_json::Value;

use super::table::{Saved, write_line};
use super::*;

#[derive(Default)]
pub struct Orders {
    last_number: u64,
    /// The last number that was saved, while any are.
    saved: Option<u64>,
    /// The first one is also the first to expire.
    ended: BTreeMap<u64, SeatEnded>,
    /// By player, each with its number.
    bans: HashMap<String, (u64, Ban)>,
    ban_numbers: BTreeMap<u64, String>,
    ban_ends: BTreeSet<(u64, String)>,
    lifted: u64,
}

impl Orders {
    pub fn is_banned(&self, now: u64, player: &str) -> bool {
        self.get(player).is_some_and(|ban| ban.until_ms > now)
    }

    pub fn end_seat(&mut self, order: SeatEnded) {
        if self.ended.len() as u64 >= MAX_ENDED_SEATS {
            self.ended.pop_first();
        }
        let number = self.next_number(order.ended_ms);
        self.ended.insert(number, order);
    }

    /// Forgets some of those that are no longer in force. True if it stopped at its limit.
    pub fn expire(&mut self, now: u64) -> bool {
        let ended = self.ended.iter().take_while(|(_, order)| order.until_ms <= now).take(TICK_WORK as usize);
        let ended = Vec::from_iter(ended.map(|(number, _)| *number));
        ended.iter().for_each(|number| drop(self.ended.remove(number)));
        let bans = self.ban_ends.iter().take_while(|(end, _)| *end <= now).take(TICK_WORK as usize);
        let bans = Vec::from_iter(bans.map(|(_, player)| player.clone()));
        bans.iter().for_each(|player| self.remove(player));
        ended.len().max(bans.len()) as u64 == TICK_WORK
    }

    fn bans_after(&self, number: u64) -> impl Iterator<Item = (u64, Order)> {
        let later = self.ban_numbers.range((Excluded(number), Unbounded));
        later.map(|(number, player)| (*number, Order::Ban(self.bans[player].1.clone())))
    }

    fn ended_after(&self, number: u64) -> impl Iterator<Item = (u64, Order)> {
        let later = self.ended.range((Excluded(number), Unbounded));
        later.map(|(number, ended)| (*number, Order::SeatEnded(ended.clone())))
    }

    fn next_number(&mut self, now: u64) -> u64 {
        self.last_number = (self.last_number + 1).max(now * NUMBERS_PER_MS);
        self.last_number
    }

    fn get(&self, player: &str) -> Option<&Ban> {
        self.bans.get(player).map(|(_, ban)| ban)
    }

    fn insert(&mut self, number: u64, ban: Ban) {
        self.remove(&ban.player);
        self.ban_numbers.insert(number, ban.player.clone());
        self.ban_ends.insert((ban.kept_ms, ban.player.clone()));
        self.lifted += u64::from(ban.until_ms == 0);
        self.bans.insert(ban.player.clone(), (number, ban));
    }

    fn remove(&mut self, player: &str) {
        if let Some((number, ban)) = self.bans.remove(player) {
            self.ban_numbers.remove(&number);
            self.ban_ends.remove(&(ban.kept_ms, ban.player));
            self.lifted -= u64::from(ban.until_ms == 0);
        }
    }
}

/// An order never changes, and says when it expires, so only new ones are saved.
impl Saved for Orders {
    fn changes(&self) -> u64 {
        self.saved.map_or(0, |saved| self.last_number - saved)
    }

    fn save(&mut self, name: &str, all: bool, lines: &mut Vec<u8>) {
        let saved = self.saved.replace(self.last_number).filter(|_| !all).unwrap_or(0);
        for (number, order) in self.bans_after(saved).chain(self.ended_after(saved)) {
            write_line(lines, name, &number.to_string(), &order);
        }
    }

    fn stop_saving(&mut self) {
        self.saved = None;
    }

    fn load(&mut self, key: &str, row: Value) -> serde_json::Result<()> {
        let number = serde_json::from_str(key)?;
        match serde_json::from_value(row)? {
            Order::Ban(ban) => self.insert(number, ban),
            Order::SeatEnded(ended) => drop(self.ended.insert(number, ended)),
        }
        self.last_number = self.last_number.max(number);
        Ok(())
    }
}

impl Memory {
    pub fn ban(&mut self, rules: &Rules, player: &str, length_ms: u64) -> Option<Ban> {
        let (until_ms, old) = (self.now() + length_ms, self.orders.get(player));
        if let Some(longer) = old.filter(|old| old.until_ms >= until_ms) {
            return Some(longer.clone());
        }
        let kept = self.orders.bans.len() as u64;
        if old.is_none_or(|old| old.until_ms == 0) && kept - self.orders.lifted >= MAX_BANS
            || old.is_none() && kept >= MAX_KEPT_BANS
        {
            return None;
        }
        Some(self.decide(rules, player, until_ms))
    }

    pub fn lift(&mut self, rules: &Rules, player: &str) -> bool {
        let is_banned = self.orders.is_banned(self.now(), player);
        if is_banned {
            self.decide(rules, player, 0);
        }
        is_banned
    }

    pub fn restore_bans(&mut self, rules: &Rules, bans: &[Ban]) {
        for ban in bans {
            if self.orders.get(&ban.player).is_none_or(|held| held.decided_ms < ban.decided_ms) {
                self.enforce(rules, ban.clone());
            }
        }
    }

    pub fn orders(&self, cursor: Cursor, only_bans: bool) -> Page {
        let (now, orders, limit) = (self.now(), &self.orders, ORDERS_PER_PAGE as usize);
        let after = if cursor.born_ms == self.state.born { cursor.number } else { 0 };
        let ended = orders.ended_after(after).take(if only_bans { 0 } else { limit });
        let mut found = Vec::from_iter(orders.bans_after(after).take(limit).chain(ended));
        found.sort_by_key(|(number, ..)| *number);
        found.truncate(limit);
        Page {
            cursor: Cursor {
                born_ms: self.state.born,
                number: found.last().map_or(after, |(number, ..)| *number),
            },
            more: found.len() == limit,
            orders: found.into_iter().map(|(_, order)| order).filter(|order| order.kept_ms() > now).collect(),
            now_ms: now,
            bans: orders.bans.len() as u64,
        }
    }

    fn decide(&mut self, rules: &Rules, player: &str, until_ms: u64) -> Ban {
        let (decided_ms, kept_ms) =
            self.orders.get(player).map_or((0, 0), |old| (old.decided_ms, old.kept_ms));
        let ban = Ban {
            player: player.to_owned(),
            until_ms,
            decided_ms: self.now().max(decided_ms + 1),
            kept_ms: kept_ms.max(until_ms),
        };
        self.enforce(rules, ban.clone());
        ban
    }

    fn enforce(&mut self, rules: &Rules, ban: Ban) {
        let (now, number) = (self.now(), self.orders.next_number(self.now()));
        if ban.until_ms > now {
            self.leave(rules, &ban.player);
        }
        self.orders.insert(number, ban);
    }
}
