//! The queue of one backend. lua/common.lua and the steps beside it mirror this folder.

mod admission;
mod locations;
mod orders;
mod parties;
mod placements;
mod saving;
mod schedule;
mod servers;
mod table;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use self::locations::{Choice, Site};
use self::orders::Orders;
use self::schedule::Schedule;
use self::table::Table;
use super::*;
use crate::provider;

#[derive(Default, Deserialize, Serialize)]
struct State {
    /// The caller's time at the last step.
    seen: Option<u64>,
    born: u64,
    clock: u64,
    /// Nobody is admitted before this.
    paused_until: u64,
    credit: u64,
    /// Credit that went to players who have not come for their seats. It is paid back at up to half the rate.
    owed: i64,
    counter: u64,
    /// The number of seats, once the servers are listed.
    seats: Option<u64>,
    /// The placement that admitted players join.
    gathering: Option<String>,
    /// No token so far is valid after this, though a reload may have made tokens shorter.
    tokens_until: u64,
    /// Of the last step's rules, for a restart.
    patience_ms: u64,
}

#[derive(Default)]
pub struct Memory {
    state: State,
    saved_clock: u64,
    rate: u64,
    waiting: u64,

    players: Table<Player>,
    /// Those who wait, by number, less those who were passed over.
    line: indexset::BTreeMap<u64, String>,
    /// Those who have had their turn and wait for a location, by that and their number. Each poll puts one in `line`
    /// too, for another turn.
    parked: indexset::BTreeMap<(String, u64), String>,
    deadlines: Schedule,
    /// Seats that were given up, until their tickets have expired.
    revoked: Schedule,
    orders: Orders,

    /// When each egress last answered.
    heard: Table<u64>,
    matches: Table<Match>,
    /// Servers with room, by location and then the fullest first.
    open: BTreeSet<Opening>,
    /// The same for silent servers, which come last.
    spare: BTreeSet<Opening>,
    /// The servers that the queue fills, with room or not.
    sites: BTreeSet<Site>,
    silent: u64,
    placements: Schedule,
    /// Placements that were begun and have lost their players, each due once its last call is over.
    abandoned: Schedule,

    loads: Table<u64>,
    load_sum: u64,
    load_deadlines: Schedule,
}

type Opening = (String, Reverse<usize>, String);

#[derive(Default, Deserialize, Serialize)]
struct Player {
    number: u64,
    /// When the next poll is expected.
    due: u64,
    joined: u64,
    latencies: Vec<(String, u32)>,
    /// The location that the player waits for.
    parked: Option<String>,
    attachment: Option<String>,
    /// The seat's id, and the match's.
    seat: Option<(String, String)>,
    player_session: Option<String>,
    stage: Stage,
    /// The seat's mode, once the player is playing.
    native: bool,
    /// The server that the player was last given details for.
    session: Option<String>,
    /// When the ticket was made that restored this seat.
    issued: Option<u64>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Waiting,
    /// Admitted since the last poll.
    Called,
    /// Called, and late for the poll.
    Absent,
    Placing,
    Playing,
}

#[derive(Default, Deserialize, Serialize)]
struct Match {
    #[serde(skip)]
    members: BTreeSet<String>,
    /// Only a listed server has them.
    seats: Option<u32>,
    reserved: bool,
    session: Option<String>,
    location: Option<String>,
    /// The last `ended_match` that it reported.
    ended: Option<String>,
    /// Those before it, each with its time, the latest first.
    #[serde(default)]
    earlier: Vec<(String, u64)>,
    /// When, since 1970. Older tickets restore no seat.
    ended_at: u64,
    /// When it last reported, once it has reported a load.
    heard: Option<u64>,
    silent: bool,
    closed: Option<Closed>,
    /// The locations that all players of a placement can reach. None stands for any.
    reach: Option<Vec<String>>,
    created: u64,
    leased: bool,
    started: bool,
    placed: u64,
    failure: Option<Failure>,
}

impl Match {
    fn opening(&self, id: &str) -> Option<Opening> {
        let taken = self.members.len();
        (taken < self.seats? as usize && !self.reserved).then_some((
            self.location.clone()?,
            Reverse(taken),
            id.to_owned(),
        ))
    }

    fn site(&self, id: &str) -> Option<Site> {
        let is_out = self.closed.is_some() || self.silent;
        (self.seats? > 0 && !self.reserved).then_some((self.location.clone()?, is_out, id.to_owned()))
    }

    fn counts_as_silent(&self) -> bool {
        self.silent && self.seats.is_some()
    }
}

impl Memory {
    /// Starts a step: moves the clock, and earns credit at the rate that the load allows.
    pub fn at(&mut self, now: Duration, rules: &Rules) -> &mut Self {
        let now = now.as_millis() as u64;
        self.state.born = self.state.seen.map_or(now, |_| self.state.born);
        let (seen, credit) = self.state.seen.map_or((now, u64::MAX), |seen| (seen, self.state.credit));
        let elapsed = now.saturating_sub(seen).min(MAX_GAP_MS);
        // A time that is slightly out of order must not be counted twice.
        self.state.seen = Some(if now + MAX_GAP_MS < seen { now } else { now.max(seen) });
        self.state.clock += elapsed;
        self.state.patience_ms = rules.patience_ms;

        let load = self.load_sum / (self.loads.len() as u64).max(1);
        let slope = rules.cpu_ceiling_permille / 4;
        let headroom = rules.cpu_ceiling_permille.saturating_sub(load).min(slope);
        self.rate = rules.admit_per_second * 1000 * headroom / slope;
        let most = if self.rate == 0 { 0 } else { ADMISSION + self.rate * BURST_MS };
        let earned = (elapsed * self.rate) as i64;
        let repaid = self.state.owed.clamp(-earned / 2, earned / 2);
        self.state.owed -= repaid;
        self.state.credit = credit.saturating_add_signed(earned + repaid).min(most);
        self
    }

    pub fn poll(&mut self, rules: &Rules, prefix: &str, id: &str, latencies: &[(String, u32)]) -> Standing {
        self.unseat_if_stranded(rules, id);
        if !self.players.contains_key(id) {
            if self.orders.is_banned(self.now(), id) {
                return Standing::Banned;
            }
            if self.waiting >= rules.max_waiting {
                return Standing::Full;
            }
            self.waiting += 1;
            self.state.counter += 1;
            let (number, joined) = (self.state.counter, self.state.clock);
            self.players.insert(id, Player { number, joined, ..Player::default() });
        }
        if self.players[id].seat.is_none() {
            if !latencies.is_empty() && latencies != self.players[id].latencies {
                self.players.get_mut(id).expect("it was just seen").latencies = latencies.to_vec();
            }
            let player = self.players.unsaved().get_mut(id).expect("it was just seen");
            player.due = self.state.clock;
            self.line.insert(player.number, id.to_owned());
            self.admit(rules, prefix, POLL_WORK);
        }

        let player = &self.players[id];
        let Some((_, match_id)) = &player.seat else {
            let ahead = self.ahead(player);
            // Half the shortest possible wait.
            let retry_after_ms = (ahead * 500 / rules.admit_per_second).clamp(MIN_RETRY_MS, MAX_RETRY_MS);
            let due = self.state.clock + retry_after_ms;
            self.players.unsaved().get_mut(id).expect("it was just seen").due = due;
            self.deadlines.set_unsaved(id, due + rules.patience_ms);
            return Standing::Waiting { position: ahead + 1, retry_after_ms };
        };
        let game = &self.matches[match_id];
        if game.failure.is_none() && game.session.is_some() {
            let is_old =
                player.stage == Stage::Playing || self.state.clock >= game.placed + FRESH_PLACEMENT_MS;
            let standing =
                if is_old && player.player_session.is_some() { Standing::Returned } else { Standing::Ready };
            return standing(self.tell(rules, id));
        }
        if player.stage == Stage::Absent {
            self.state.owed -= ADMISSION as i64;
        }
        if let Some(failure) = game.failure {
            self.forget(id);
            return Standing::Failed(failure);
        }
        self.players.get_mut(id).expect("it was just seen").stage = Stage::Placing;
        self.deadlines.set(id, self.state.clock + MIN_RETRY_MS + rules.patience_ms);
        Standing::Placing { retry_after_ms: MIN_RETRY_MS }
    }

    /// The seat of a player whose match has a server, who is playing from now on.
    fn tell(&mut self, rules: &Rules, id: &str) -> Seat {
        let player = self.players.get_mut(id).expect("it has a seat");
        let (seat, match_id) = player.seat.clone().expect("it has a seat");
        let game = &self.matches[&match_id];
        if player.stage == Stage::Absent {
            self.state.owed -= ADMISSION as i64;
        }
        if player.stage != Stage::Playing {
            (player.stage, player.native) = (Stage::Playing, rules.native);
        }
        player.session = game.session.clone();
        self.deadlines.set(id, self.state.clock + rules.seat_ms);
        Seat {
            id: seat,
            match_id,
            session: game.session.clone().unwrap_or_default(),
            location: game.location.clone(),
            player_session: player.player_session.clone(),
            native: Some(player.native),
            attachment: player.attachment.clone(),
        }
    }

    pub fn leave(&mut self, rules: &Rules, id: &str) -> bool {
        let Some(player) = self.players.get(id) else { return false };
        if let Some((seat, _)) = &player.seat {
            self.revoked.set(&format!("{seat} {id}"), self.state.clock + rules.seat_ms);
            if let Some(session) = player.session.clone() {
                let (player, seat, ended_ms) = (id.to_owned(), seat.clone(), self.now());
                let until_ms = self.tokens_until(rules);
                self.orders.end_seat(SeatEnded { player, seat, session, ended_ms, until_ms });
            }
        }
        self.forget(id);
        true
    }

    pub fn keep(&mut self, rules: &Rules, id: &str, seat: &Seat, issued: u64) -> Kept {
        if self.orders.is_banned(self.now(), id) {
            return Kept::Banned;
        }
        if self.revoked.contains(&format!("{} {id}", seat.id)) {
            return Kept::Gone;
        }
        if let Some(player) = self.players.get_mut(id) {
            if player.seat.as_ref().is_none_or(|(held, _)| *held != seat.id) {
                return Kept::Gone;
            }
            player.session = Some(seat.session.clone());
            if self.matches.get(&seat.match_id).is_some_and(|game| game.closed == Some(Closed::Lost)) {
                self.leave(rules, id);
                return Kept::Gone;
            }
        } else if self.matches.get(&seat.match_id).is_some_and(|game| issued < game.ended_at) {
            return Kept::Gone;
        } else {
            let player = Player {
                seat: Some((seat.id.clone(), seat.match_id.clone())),
                player_session: seat.player_session.clone(),
                stage: Stage::Playing,
                native: seat.is_native(rules),
                session: Some(seat.session.clone()),
                attachment: seat.attachment.clone(),
                issued: Some(issued),
                ..Player::default()
            };
            self.players.insert(id, player);
            self.change(&seat.match_id, |game| {
                if game.session.is_none() {
                    (game.session, game.location) = (Some(seat.session.clone()), seat.location.clone());
                }
                game.members.insert(id.to_owned());
            });
        }
        self.deadlines.set(id, self.state.clock + rules.seat_ms);
        Kept::Held
    }

    pub fn rejoin(&mut self, id: &str, seat: &Seat) -> bool {
        let holds = |player: &&mut Player| player.seat.as_ref().is_some_and(|(held, _)| *held == seat.id);
        let player = self.players.get_mut(id).filter(holds);
        player.map(|player| player.player_session = seat.player_session.clone()).is_some()
    }

    pub fn tick(&mut self, rules: &Rules, prefix: &str, leases: usize, stops: usize) -> Tick {
        self.tokens_until(rules);
        self.revoked.take_due(self.state.clock, usize::MAX);
        let more_orders = self.orders.expire(self.now());
        let mut fell_silent = self.load_deadlines.take_due(self.state.clock, TICK_WORK as usize);
        fell_silent.retain(|server| self.expire_load(server));
        let overdue = self.deadlines.take_due(self.state.clock, TICK_WORK as usize);
        overdue.iter().for_each(|id| self.expire(rules, id));
        let more = self.admit(rules, prefix, TICK_WORK) || overdue.len() as u64 == TICK_WORK || more_orders;
        let due = self.placements.take_due(self.state.clock, leases);
        Tick {
            now_ms: self.now(),
            born_ms: self.state.born,
            backends: 1,
            more,
            listed: self.state.seats.is_some(),
            waiting: self.waiting,
            seated: self.players.len() as u64 - self.waiting,
            seats: self.state.seats.unwrap_or(0),
            rate: self.rate,
            leases: due.into_iter().map(|id| self.lease(id)).collect(),
            abandoned: self.abandoned.take_due(self.state.clock, stops),
            silent: self.silent,
            fell_silent,
        }
    }

    /// Since 1970.
    fn now(&self) -> u64 {
        self.state.seen.unwrap_or(0)
    }

    /// Notes that tokens are made under these rules, and gives the time since 1970 when all so far have expired.
    fn tokens_until(&mut self, rules: &Rules) -> u64 {
        self.state.tokens_until = self.state.tokens_until.max(self.state.clock + rules.token_ms);
        self.now() + self.state.tokens_until - self.state.clock
    }

    /// Keeps `open` and `spare` in step with a change, and drops a match that has neither seats nor players.
    fn change(&mut self, id: &str, change: impl FnOnce(&mut Match)) {
        let game = self.matches.get_or_insert_with(id, Match::default);
        if let Some(opening) = game.opening(id) {
            self.open.remove(&opening);
            self.spare.remove(&opening);
        }
        self.silent -= u64::from(game.counts_as_silent());
        game.site(id).inspect(|site| _ = self.sites.remove(site));
        change(game);
        self.sites.extend(game.site(id));
        self.silent += u64::from(game.counts_as_silent());
        let open = if game.silent { &mut self.spare } else { &mut self.open };
        open.extend(game.opening(id).filter(|_| game.closed.is_none()));
        if game.seats.is_none() && game.members.is_empty() {
            if let Some(due) = self.placements.get(id)
                && game.leased
                && (self.abandoned.len() as u64) < MAX_ABANDONED
            {
                self.abandoned.set(id, due);
            }
            self.matches.remove(id);
            self.placements.remove(id);
            self.state.gathering.take_if(|gathering| gathering == id);
        }
    }

    fn expire(&mut self, rules: &Rules, id: &str) {
        match self.players.get_mut(id) {
            Some(player) if player.stage == Stage::Called => {
                player.stage = Stage::Absent;
                self.deadlines.set(id, player.due + rules.patience_ms);
                self.state.owed = self.state.owed.min((self.rate * GRACE_MS) as i64) + ADMISSION as i64;
            }
            Some(player) if player.stage == Stage::Playing => _ = self.leave(rules, id),
            _ => self.forget(id),
        }
    }

    fn forget(&mut self, id: &str) {
        let Some(player) = self.players.remove(id) else { return };
        self.deadlines.remove(id);
        match player.seat {
            Some((_, match_id)) => self.change(&match_id, |game| _ = game.members.remove(id)),
            None => {
                self.line.remove(&player.number);
                player
                    .parked
                    .inspect(|location| drop(self.parked.remove(&(location.clone(), player.number))));
                self.waiting -= 1;
            }
        }
    }
}
