//! Who waits, who has a seat, and which placements are under way. `memory` and the scripts in `lua` take the same
//! steps, and a test holds them to the same answers.
//!
//! Each step does a bounded number of lookups, so its cost grows with the logarithm of the queue. The queue has its
//! own clock, which stands still while nobody can reach it: an outage costs nobody a place or a seat.

mod connection;
mod journal;
mod local;
mod memory;
mod orders;
mod redis;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use relaykit_keys::random;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::local::Local;
pub use self::orders::{Ban, Cursor, Order, Page, SeatEnded};
pub use self::redis::Redis;
use super::provider::{Failure, Placement, Server};
pub use crate::config::RedisUrl;

/// Declares numbers that the scripts know by the same names.
macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u64 = $value;)*
        const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name),)*];
    };
}

constants! {
    /// The queue's clock moves by no more than this between two steps.
    MAX_GAP_MS = 2000;
    /// A player who is later than this for a poll is passed over, and keeps the place for the next poll. One who
    /// was admitted meanwhile keeps the seat, but no longer counts against the rate.
    GRACE_MS = 1500;
    MIN_RETRY_MS = 500;
    MAX_RETRY_MS = 30_000;
    /// Credit for this long at the full rate can be saved up, to bridge the time between two ticks.
    BURST_MS = 250;
    /// The credit that one admission costs. A rate in thousandths a second earns it in whole milliseconds.
    ADMISSION = 1_000_000;
    /// How long a backend has a placement to itself. It is above the provider's `CALL_LIMIT`.
    LEASE_MS = 12_000;
    /// A server that has reported its load, and then nothing for this long, is silent.
    LOAD_LIFE_MS = 30_000;
    /// A backend counts as running for this long after a tick.
    BACKEND_LIFE_MS = 3000;
    /// GameLift keeps a player session for 60 s, and a placement is seen to be fulfilled some time after it is.
    FRESH_PLACEMENT_MS = 20_000;
    /// A location that is at most this much slower than a player's best is taken at once. For each millisecond more
    /// the player first waits `WAIT_PER_MS` for a nearer one, up to `LONGEST_WAIT_MS`.
    NEAR_ENOUGH_MS = 30;
    WAIT_PER_MS = 100;
    LONGEST_WAIT_MS = 30_000;
    MAX_ABANDONED = 100_000;
    MAX_LOADS = 100_000;
    /// A repeat of so many of a server's earlier `ended_match` ids ends nothing, for so long. After that a server may
    /// use the id again.
    EARLIER_ENDS = 8;
    EARLIER_END_MS = 120_000;
    /// Bans in force, which is as many as an egress holds; and those together with the lifted ones.
    MAX_BANS = 65_536;
    MAX_KEPT_BANS = 262_144;
    /// Past it, the oldest is forgotten.
    MAX_ENDED_SEATS = 1_000_000;
    ORDERS_PER_PAGE = 256;
    /// An order's number is at least its time, multiplied by this.
    NUMBERS_PER_MS = 1000;
    /// The most players that one step admits, passes over or forgets.
    POLL_WORK = 2;
    TICK_WORK = 64;
}

/// How long a player waits for the best location, before taking one that is `extra_ms` slower.
pub(crate) fn wait_ms(extra_ms: u64) -> u64 {
    (extra_ms.saturating_sub(NEAR_ENOUGH_MS) * WAIT_PER_MS).min(LONGEST_WAIT_MS)
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Rules {
    pub admit_per_second: u64,
    pub cpu_ceiling_permille: u64,
    pub patience_ms: u64,
    pub seat_ms: u64,
    /// The longest that a token is valid for, from the step that allowed it.
    pub token_ms: u64,
    pub max_waiting: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_silent: bool,
    /// The mode of a player who is told of a seat now. The player keeps it for as long as the seat.
    pub native: bool,
    /// The mode of a player whose stored seat or ticket has none. Those are from when plain was the default.
    pub native_if_unrecorded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_demand: Option<OnDemand>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct OnDemand {
    pub players: u64,
    pub gather_ms: u64,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Full,
    Banned,
    Waiting {
        position: u64,
        retry_after_ms: u64,
    },
    Placing {
        retry_after_ms: u64,
    },
    Ready(Seat),
    /// As `Ready`, but its player session may have ended: the player was told of it before, or it is old.
    Returned(Seat),
    Failed(Failure),
}

/// It is sealed into tickets, so any change but a new optional field needs a new ticket version.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Seat {
    /// When the player was admitted, in milliseconds since 1970, and the number that the player had in the queue.
    pub id: String,
    /// A server's name, or a placement's id.
    pub match_id: String,
    pub session: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub player_session: Option<String>,
    /// The other mode would be another client to the game server. Only a ticket of version 1 has none.
    pub native: Option<bool>,
    /// From the matchmaker, for the player.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
}

impl Seat {
    pub fn is_native(&self, rules: &Rules) -> bool {
        self.native.unwrap_or(rules.native_if_unrecorded)
    }
}

/// One player of a matchmaker's party.
#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
}

/// All but the first have changed nothing.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Seating {
    /// In the order of the party.
    Seated(Vec<Seat>),
    Banned(Vec<String>),
    UnknownServer,
    /// The server is draining, down or silent.
    Closed,
    Full,
    /// The queue has lost its data, so seats may only look free.
    Paused,
}

/// What a refresh found.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Held,
    /// The player has left the seat, or its match has ended.
    Gone,
    Banned,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub server: String,
    pub cpu_permille: Option<u64>,
    pub ended_match: Option<String>,
}

/// What a report changed.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub struct Reported {
    pub has_ended: bool,
    pub was_silent: bool,
}

/// Why health checks keep newcomers from a server.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Closed {
    /// Its match goes on.
    Draining,
    /// Its players may ask for another seat.
    Down,
    /// It has been down for longer than a session outlasts, so a refresh ends the seat.
    Lost,
}

/// What a backend remembers of a server's reports.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Past {
    pub reports_load: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

/// The end of a server's last match.
#[derive(Clone, Debug, Serialize)]
pub struct Ending {
    pub id: String,
    /// Since 1970.
    pub at_ms: u64,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Tick {
    /// The queue's time since 1970.
    pub now_ms: u64,
    /// It changes when the queue loses its data.
    pub born_ms: u64,
    /// How many backends share the queue.
    pub backends: u64,
    /// It stopped at its limit, so tick again at once.
    pub more: bool,
    /// False in a new or emptied queue, until `list` is called.
    pub listed: bool,
    pub waiting: u64,
    pub seated: u64,
    pub seats: u64,
    /// What load leaves of the rate, in thousandths a second.
    pub rate: u64,
    #[serde(default)]
    pub leases: Vec<Lease>,
    /// Placements that nobody waits for any more, which this backend must stop.
    #[serde(default)]
    pub abandoned: Vec<String>,
    /// How many listed servers are silent, and those that have just become so.
    pub silent: u64,
    #[serde(default)]
    pub fell_silent: Vec<String>,
}

/// A placement that this backend must now start or poll, and then `settle`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Lease {
    /// Without its players, once started.
    pub placement: Placement,
    pub started: bool,
    pub age_ms: u64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Later {
        started: bool,
        after_ms: u64,
    },
    /// No server is free. Admission pauses, so that later players wait in line and don't race these for one.
    NoRoom {
        after_ms: u64,
    },
    Placed {
        session: String,
        location: Option<String>,
        player_sessions: BTreeMap<String, String>,
    },
    Failed {
        failure: Failure,
    },
}

/// Every step takes the time since 1970, though Redis goes by its own. A step fails only when Redis does, and is safe
/// to repeat.
pub struct Queue {
    store: Store,
    /// Starts the placement ids that this backend makes, which other users of an AWS account must not repeat.
    prefix: String,
}

pub enum Store {
    Local(Local),
    Redis(Box<Redis>),
}

impl Queue {
    pub fn new(store: Store) -> Self {
        Self::with_prefix(store, format!("{:08x}", u32::from_be_bytes(random())))
    }

    pub fn with_prefix(store: Store, prefix: String) -> Self {
        Self { store, prefix }
    }

    /// Whether the queue has a file that can't be written now.
    pub fn is_unsaved(&self) -> bool {
        matches!(&self.store, Store::Local(local) if local.is_failing())
    }

    /// Joins the queue, or asks again. `latencies` is best first.
    pub async fn poll(
        &self,
        now: Duration,
        rules: &Rules,
        player: &str,
        latencies: &[(String, u32)],
    ) -> Result<Standing> {
        let prefix = &self.prefix;
        match &self.store {
            Store::Local(local) => {
                let is_waiting = |standing: &_| matches!(standing, Standing::Waiting { .. });
                local
                    .step_unless(now, rules, |it| it.poll(rules, prefix, player, latencies), is_waiting)
                    .await
            }
            Store::Redis(redis) => {
                let step = json!({ "prefix": prefix, "player": player, "latencies": latencies });
                redis.run(&redis::POLL, now, rules, step).await
            }
        }
    }

    /// Seats all of a party of different players on a listed server, or none. One who has a seat there keeps it, and
    /// the others lose whatever place or seat they had.
    pub async fn seat(
        &self,
        now: Duration,
        rules: &Rules,
        server: &str,
        party: &[Member],
    ) -> Result<Seating> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.seat(rules, server, party)).await,
            Store::Redis(redis) => {
                redis.run(&redis::SEAT, now, rules, json!({ "server": server, "party": party })).await
            }
        }
    }

    /// Whether the player had a place or a seat.
    pub async fn leave(&self, now: Duration, rules: &Rules, player: &str) -> Result<bool> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.leave(rules, player)).await,
            Store::Redis(redis) => redis.run(&redis::LEAVE, now, rules, json!({ "player": player })).await,
        }
    }

    /// Holds the seat of a valid ticket for longer, and restores it if the queue has lost its data. `issued` is when
    /// the ticket was made.
    pub async fn keep(
        &self,
        now: Duration,
        rules: &Rules,
        player: &str,
        seat: &Seat,
        issued: Duration,
    ) -> Result<Kept> {
        let issued = issued.as_millis() as u64;
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.keep(rules, player, seat, issued)).await,
            Store::Redis(redis) => {
                let step = json!({ "player": player, "seat": seat, "issued": issued, "native": seat.is_native(rules) });
                redis.run(&redis::KEEP, now, rules, step).await
            }
        }
    }

    /// Stores the seat's new player session. False if the player no longer has the seat.
    pub async fn rejoin(&self, now: Duration, rules: &Rules, player: &str, seat: &Seat) -> Result<bool> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.rejoin(player, seat)).await,
            Store::Redis(redis) => {
                redis.run(&redis::REJOIN, now, rules, json!({ "player": player, "seat": seat })).await
            }
        }
    }

    /// Takes the player's place or seat too. Returns the ban that stands, which may be an earlier and longer one, or
    /// None if there are too many.
    pub async fn ban(
        &self,
        now: Duration,
        rules: &Rules,
        player: &str,
        length: Duration,
    ) -> Result<Option<Ban>> {
        let length_ms = length.as_millis() as u64;
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.ban(rules, player, length_ms)).await,
            Store::Redis(redis) => {
                redis.run(&redis::BAN, now, rules, json!({ "player": player, "length_ms": length_ms })).await
            }
        }
    }

    /// Whether the player was banned.
    pub async fn lift(&self, now: Duration, rules: &Rules, player: &str) -> Result<bool> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.lift(rules, player)).await,
            Store::Redis(redis) => redis.run(&redis::LIFT, now, rules, json!({ "player": player })).await,
        }
    }

    /// Takes in those of up to [`ORDERS_PER_PAGE`] bans that were decided later than what the queue has.
    pub async fn restore_bans(&self, now: Duration, rules: &Rules, bans: &[Ban]) -> Result<()> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.restore_bans(rules, bans)).await,
            Store::Redis(redis) => redis.run(&redis::RESTORE_BANS, now, rules, json!({ "bans": bans })).await,
        }
    }

    /// Up to [`ORDERS_PER_PAGE`] of the orders after `cursor` that are still in force, whichever backend made them.
    /// With the default cursor, or after a loss of the queue, it starts at the first.
    pub async fn orders(&self, now: Duration, rules: &Rules, cursor: Cursor) -> Result<Page> {
        self.page(now, rules, cursor, false).await
    }

    /// As [`orders`](Self::orders), without the ended seats.
    pub async fn bans(&self, now: Duration, rules: &Rules, cursor: Cursor) -> Result<Page> {
        self.page(now, rules, cursor, true).await
    }

    async fn page(&self, now: Duration, rules: &Rules, cursor: Cursor, only_bans: bool) -> Result<Page> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.orders(cursor, only_bans)).await,
            Store::Redis(redis) => {
                let (born_ms, number) = (cursor.born_ms, cursor.number.to_string());
                let step = json!({ "born_ms": born_ms, "number": number, "only_bans": only_bans });
                redis.run(&redis::ORDERS, now, rules, step).await
            }
        }
    }

    /// None if the servers are listed and this is not one.
    pub async fn report(&self, now: Duration, rules: &Rules, report: &Report) -> Result<Option<Reported>> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.report(rules, report)).await,
            Store::Redis(redis) => redis.run(&redis::REPORT, now, rules, json!(report)).await,
        }
    }

    /// This backend's verdict on which servers take no newcomers, or None if it can't tell. A server is closed if all
    /// backends that can tell say so. It is cheap to repeat.
    pub async fn close(
        &self,
        now: Duration,
        rules: &Rules,
        closed: Option<&BTreeMap<&str, Closed>>,
    ) -> Result<()> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.close(closed)).await?,
            Store::Redis(redis) => {
                redis
                    .run(&redis::CLOSE, now, rules, json!({ "prefix": self.prefix, "closed": closed }))
                    .await?
            }
        }
        Ok(())
    }

    /// Takes all egresses by name, each with whether it answers this backend now. Gives the milliseconds since each last
    /// answered any backend, if it ever has. So a backend that starts can tell a dead egress from one out of reach.
    pub async fn hear(
        &self,
        now: Duration,
        rules: &Rules,
        egresses: &BTreeMap<String, bool>,
    ) -> Result<BTreeMap<String, u64>> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.hear(egresses)).await,
            Store::Redis(redis) => redis.run(&redis::HEAR, now, rules, json!({ "egresses": egresses })).await,
        }
    }

    /// After a loss of data: admits nobody for `pause_ms`, while players come back for their seats, and takes
    /// in what this backend remembers. `list` must follow.
    pub async fn recover(
        &self,
        now: Duration,
        rules: &Rules,
        pause_ms: u64,
        servers: &BTreeMap<String, Past>,
    ) -> Result<()> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.recover(rules, pause_ms, servers)).await?,
            Store::Redis(redis) => {
                let step = json!({ "pause_ms": pause_ms, "servers": servers });
                redis.run(&redis::RECOVER, now, rules, step).await?
            }
        }
        Ok(())
    }

    /// Moves to the master that the Sentinels name, if there are any. Call it about once a second.
    pub async fn follow_master(&self) {
        if let Store::Redis(redis) = &self.store {
            redis.link.follow_master().await;
        }
    }

    /// Replaces the servers that take players. Those who have a seat keep it. Returns the number of seats.
    pub async fn list(&self, now: Duration, rules: &Rules, servers: &[Server]) -> Result<u64> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.list(servers)).await,
            Store::Redis(redis) => redis.run(&redis::LIST, now, rules, json!({ "servers": servers })).await,
        }
    }

    /// Forgets the overdue, admits, and hands out up to `leases` placements and `stops` abandoned ones. Call it
    /// several times a second: it is also what connects to Redis.
    pub async fn tick(&self, now: Duration, rules: &Rules, leases: usize, stops: usize) -> Result<Tick> {
        let prefix = &self.prefix;
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.tick(rules, prefix, leases, stops)).await,
            Store::Redis(redis) => {
                redis.tick(now, rules, json!({ "prefix": prefix, "leases": leases, "stops": stops })).await
            }
        }
    }

    /// False if the placement was settled before, or its players have left.
    pub async fn settle(&self, now: Duration, rules: &Rules, id: &str, outcome: Outcome) -> Result<bool> {
        match &self.store {
            Store::Local(local) => local.step(now, rules, |it| it.settle(id, outcome)).await,
            Store::Redis(redis) => {
                let mut step = json!(outcome);
                step["id"] = id.into();
                redis.run(&redis::SETTLE, now, rules, step).await
            }
        }
    }
}
