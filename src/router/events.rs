//! What the router tells the game: events to poll, and lines for its log.

use std::collections::VecDeque;
use std::fmt;

use super::lock::calling_out;
use super::status::{ConnectionState, Reason};
use crate::Addr;

/// Room for every endpoint to go down and come back, twice.
const QUEUE_CAPACITY: usize = 256;
const REPEAT_INTERVAL_US: u64 = 5_000_000;

/// Something that the game may want to act on or show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// This relay is failing while others work.
    RelayDown(Addr),
    /// This relay is no longer counted as down.
    RelayUp(Addr),
    /// No relay answers: they are all dead, the server is quiet or the player is offline.
    AllSilent,
    /// A reply came after [`Event::AllSilent`].
    SilenceEnded,
    /// Fetch fresh details and update the router. It repeats, with back-off, until that happens.
    RefreshDue,
    /// The game sends faster than the relays accept. It comes at most once in 5 s.
    OverRateLimit,
    /// A socket of the library's was made again: because the system broke it, after lasting silence, or for a new match.
    SocketReopened,
    /// A native session has heard nothing for 10 s. The gateway keeps the server's packets, by default for 30 s more.
    Disconnected,
    /// A native session is back, and the server's packets follow in order. It also comes after a shorter break, if
    /// that cost any.
    Resumed {
        /// How many normal packets the gateway had no room to keep. Critical ones are never missed, and droppable
        /// ones are not counted.
        missed: u32,
    },
    /// A native session has ended, and packets may have been lost in both directions.
    Closed(CloseReason),
    /// The [status](crate::Router::status) has another state or reason.
    StateChanged {
        /// The new state.
        state: ConnectionState,
        /// The new reason.
        reason: Option<Reason>,
    },
}

/// Why a native session ended. Except after `Replaced` and `Kicked`, the game's next packet goes out in a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CloseReason {
    /// It was disconnected for longer than the gateway waits. The server may see a new address.
    TimedOut,
    /// The gateway has restarted. The server sees the same address, unless the gateway could not keep its state.
    GatewayRestarted,
    /// A critical packet could not be kept, so ask the server for its whole state. It sees the same address.
    Resynchronise,
    /// The same player has connected from elsewhere. Nothing is sent until the router is reset.
    Replaced,
    /// An update brought details for another game server, which has a session of its own.
    ServerChanged,
    /// The gateway's operator has thrown the player out. Nothing is sent until the router is reset.
    Kicked,
}

impl fmt::Display for CloseReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimedOut => "it was disconnected for too long",
            Self::GatewayRestarted => "the gateway restarted",
            Self::Resynchronise => "a critical packet could not be kept, so the game must resynchronise",
            Self::Replaced => "the same player connected from elsewhere",
            Self::ServerChanged => "the new details are for another server or seat",
            Self::Kicked => "the player was thrown out",
        })
    }
}

impl Event {
    fn level(self) -> LogLevel {
        match self {
            Self::RelayDown(_)
            | Self::AllSilent
            | Self::OverRateLimit
            | Self::SocketReopened
            | Self::Disconnected
            | Self::StateChanged { reason: Some(_), .. }
            | Self::Closed(_) => LogLevel::Warning,
            Self::StateChanged { .. } => LogLevel::Info,
            Self::RelayUp(_) | Self::SilenceEnded | Self::RefreshDue | Self::Resumed { .. } => LogLevel::Info,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RelayDown(relay) => write!(f, "relay {relay} is down"),
            Self::RelayUp(relay) => write!(f, "relay {relay} is back"),
            Self::AllSilent => f.write_str("no relay answers, or none lets the player in"),
            Self::SilenceEnded => f.write_str("replies are arriving again"),
            Self::SocketReopened => f.write_str("a socket was opened again"),
            Self::Disconnected => f.write_str("the session is disconnected"),
            Self::Resumed { missed } => write!(f, "the session resumed, and missed {missed} packets"),
            Self::Closed(reason) => write!(f, "the session closed: {reason}"),
            Self::StateChanged { state, reason: Some(reason) } => write!(f, "{state}: {reason}"),
            Self::StateChanged { state, reason: None } => state.fmt(f),
            Self::RefreshDue => f.write_str("fresh connection details are due"),
            Self::OverRateLimit => f.write_str("sending over the rate limit: the excess is dropped"),
        }
    }
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogLevel {
    /// Players may notice.
    Warning,
    /// Part of normal running.
    Info,
}

/// Takes one line at a time. It runs with the router locked, so its calls to the router fail.
pub type Logger = Box<dyn FnMut(LogLevel, &str) + Send>;

/// Lets a fault that comes with every packet be reported only now and then.
#[derive(Default)]
pub(super) struct Throttle {
    next_us: u64,
}

impl Throttle {
    pub fn allows(&mut self, now_us: u64) -> bool {
        let is_due = now_us >= self.next_us;
        if is_due {
            self.next_us = now_us + REPEAT_INTERVAL_US;
        }
        is_due
    }
}

pub(super) struct Events {
    warnings: Throttle,
    queue: VecDeque<Event>,
    pub dropped: u64,
    pub logger: Option<Logger>,
}

impl Events {
    pub fn new() -> Self {
        Self {
            warnings: Throttle::default(),
            queue: VecDeque::with_capacity(QUEUE_CAPACITY),
            dropped: 0,
            logger: None,
        }
    }

    /// A full queue loses its oldest event.
    pub fn push(&mut self, event: Event) {
        self.log(event.level(), format_args!("{event}"));
        if event == Event::RefreshDue {
            self.withdraw_refresh();
        }
        if self.queue.len() == QUEUE_CAPACITY {
            self.queue.pop_front();
            self.dropped += 1;
        }
        self.queue.push_back(event);
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.queue.pop_front()
    }

    pub fn withdraw_refresh(&mut self) {
        self.queue.retain(|&event| event != Event::RefreshDue);
    }

    pub fn clear(&mut self) {
        self.queue.clear();
        self.dropped = 0;
    }

    /// Logs a fault that may come with every packet.
    pub fn warn(&mut self, now_us: u64, line: fmt::Arguments<'_>) {
        if self.warnings.allows(now_us) {
            self.log(LogLevel::Warning, line);
        }
    }

    pub fn log(&mut self, level: LogLevel, line: fmt::Arguments<'_>) {
        if let Some(logger) = &mut self.logger {
            calling_out(|| logger(level, &line.to_string()));
        }
    }
}
