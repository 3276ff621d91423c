//! What an operator may learn of sessions.

use std::net::SocketAddr;
use std::time::Duration;

use relaykit_keys::{Mode, PlayerHash};

use super::Egress;
use crate::tally::{Quality, Reason};

/// More than a sweep ends at once under the default cap.
const MAX_ENDED: usize = 1 << 16;

/// One session, so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub player: PlayerHash,
    pub mode: Mode,
    pub server: SocketAddr,
    /// The player's address as the server sees it.
    pub source: SocketAddr,
    /// The player's own address.
    pub client: SocketAddr,
    /// The edge's address that the player sends to, as the edge knows it.
    pub relay: SocketAddr,
    pub age: Duration,
    /// The game's, toward the server and toward the player.
    pub packets: [u64; 2],
    pub drops: Vec<(Reason, u64)>,
    /// Only a native session measures it.
    pub quality: Option<Quality>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Goodbye,
    TimedOut,
    /// The player's game has started again, or has another connection in its place.
    Replaced,
    Kicked,
    /// The backend has said so.
    SeatEnded,
    ServerNotAllowed,
    /// It was opened only to answer a query.
    Checked,
    /// The process has stopped.
    Stopped,
}

impl Ending {
    pub fn label(self) -> &'static str {
        match self {
            Self::Goodbye => "goodbye",
            Self::TimedOut => "timed_out",
            Self::Replaced => "replaced",
            Self::Kicked => "kicked",
            Self::SeatEnded => "seat_ended",
            Self::ServerNotAllowed => "server_not_allowed",
            Self::Checked => "checked",
            Self::Stopped => "stopped",
        }
    }
}

/// Sessions that wait to be logged.
#[derive(Default)]
pub struct Ended {
    pub sessions: Vec<(Report, Ending)>,
    /// Those that found no room.
    pub missed: u64,
}

impl Ended {
    pub(super) fn push(&mut self, report: Report, ending: Ending) {
        if self.sessions.len() < MAX_ENDED {
            self.sessions.push((report, ending));
        } else {
            self.missed += 1;
        }
    }
}

impl<S> Egress<S> {
    pub fn take_ended(&self) -> Ended {
        std::mem::take(&mut self.ended.lock())
    }

    /// Up to `most` live sessions, chosen by player and by source.
    pub fn find(
        &self,
        now: Duration,
        most: usize,
        is_wanted: impl Fn(PlayerHash, SocketAddr) -> bool,
    ) -> Vec<Report> {
        let mut found = Vec::new();
        for shard in &self.shards {
            let shard = shard.lock();
            let wanted =
                shard.sessions.iter().filter(|(_, session)| is_wanted(session.id.player, session.source));
            found.extend(wanted.take(most - found.len()).map(|(_, session)| session.report(now)));
        }
        found
    }
}
