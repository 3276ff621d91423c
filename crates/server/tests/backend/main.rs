//! The backend: its queue on every store in virtual time, and the program over real sockets.

mod agones;
mod bans;
mod client;
mod egresses;
mod fleet;
#[cfg(feature = "gamelift")]
mod gamelift;
mod locations;
mod login;
mod matchmaker;
mod operation;
mod orders;
mod outages;
mod play;
mod queue;
mod redis_server;
mod restarts;
#[allow(dead_code, reason = "the relays' tests use the rest")]
#[path = "../processes/site.rs"]
mod site;
mod stores;
mod web_server;
