//! The connection's state, and why it is not well. docs/troubleshooting.md goes from each reason to its remedy.

use std::fmt;

use super::context::Context;
use super::events::{CloseReason, Event};
use super::report::Quality;
use crate::Addr;

/// GameLift's tokens last at least so long, and ours by default.
const TOKEN_LIFETIME_US: u64 = 180_000_000;
/// How long a packet that was lost to its rate stays the reason.
pub(super) const LOSS_SHOWN_US: u64 = 5_000_000;

/// How far the game's packets get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionState {
    /// The router has had no update since it was made or reset.
    #[default]
    NoDetails,
    /// Nothing has answered yet: the server in a plain session, and the gateway in a native one.
    Connecting,
    /// Packets get through.
    Connected,
    /// They did, and now they don't. The router keeps trying.
    Reconnecting,
    /// The router sends nothing of its own. Unless the player was replaced or kicked, the game's next packet connects
    /// again.
    Closed,
}

/// What is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The native session has ended, or none can open.
    Closed(CloseReason),
    /// Nothing has ever answered.
    NeverAnswered,
    /// The answers have stopped.
    NoLongerAnswered,
    /// Nothing answers, and the token came over 180 s ago, so it has probably expired.
    DetailsTooOld,
    /// In the last 5 s the game has sent faster than the relays accept.
    OverRateLimit,
    /// The gateway says that the token has expired.
    TokenExpired,
    /// The gateway says that it has no room, or takes newcomers no faster.
    GatewayFull,
    /// The gateway says that it is shutting down.
    GatewayDraining,
    /// The gateway says that it may not send to the token's game server.
    ServerForbidden,
    /// The gateway says that nothing listens at the game server's address, or that it has no route there.
    ServerUnreachable,
    /// The gateway answers, and the game server does not. It may only have nothing to say.
    ServerSilent,
    /// The gateway speaks another version of the native protocol than this library.
    OtherVersion,
    /// Nothing was sent for so long that the relays have closed the path. The game's next packet opens it again.
    PathIdle,
    /// The gateway says that the match is over, or that the player has lost the seat. Ask the backend to play again.
    SeatEnded,
}

/// All that a game needs for its connection screen and its network overlay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// How far the game's packets get.
    pub state: ConnectionState,
    /// `None` while nothing is known to be wrong.
    pub reason: Option<Reason>,
    /// The relay in use.
    pub relay: Option<Addr>,
    /// Of that relay. Only a native session measures it.
    pub quality: Option<Quality>,
    /// The largest packet that the game can send now and expect to arrive, or 0 without details.
    pub max_payload: usize,
}

/// What a transport knows of the connection.
#[derive(Default)]
pub(super) struct Condition {
    pub is_closed: bool,
    /// Its answers have come, and nothing says that they have stopped.
    pub works: bool,
    pub reason: Option<Reason>,
}

/// The state and the reason as of the last review.
#[derive(Default)]
pub(super) struct Progress {
    pub state: ConnectionState,
    pub reason: Option<Reason>,
    pub token_at_us: u64,
    pub over_rate_until_us: u64,
    /// The match has ended for this player, and only a refresh can say what comes next.
    pub asks_backend: bool,
}

impl Context {
    pub(super) fn review_status(&mut self, Condition { is_closed, works, reason }: Condition) {
        use ConnectionState::{Closed, Connected, Connecting, Reconnecting};
        let (is_silent, progress) = (self.game.all_silent, &mut self.game.progress);
        let state = match progress.state {
            _ if is_closed => Closed,
            _ if works && !is_silent => Connected,
            Connected | Reconnecting => Reconnecting,
            _ => Connecting,
        };
        let reason = reason.or(match state {
            Closed => None,
            Connected => (self.now_us < progress.over_rate_until_us).then_some(Reason::OverRateLimit),
            Connecting if !is_silent => None,
            _ if self.now_us >= progress.token_at_us + TOKEN_LIFETIME_US && !self.game.token.is_empty() => {
                Some(Reason::DetailsTooOld)
            }
            Connecting => Some(Reason::NeverAnswered),
            _ => Some(Reason::NoLongerAnswered),
        });
        if (state, reason) != (progress.state, progress.reason) {
            let is_end = matches!(reason, Some(Reason::SeatEnded | Reason::Closed(CloseReason::TimedOut)));
            progress.asks_backend |= is_end && reason != progress.reason;
            (progress.state, progress.reason) = (state, reason);
            self.events.push(Event::StateChanged { state, reason });
        }
    }
}

impl fmt::Display for ConnectionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoDetails => "no details",
            Self::Connecting => "connecting",
            Self::Connected => "connected",
            Self::Reconnecting => "reconnecting",
            Self::Closed => "closed",
        })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed(reason) => return reason.fmt(f),
            Self::NeverAnswered => "nothing has ever answered",
            Self::NoLongerAnswered => "the answers have stopped",
            Self::DetailsTooOld => "nothing answers, and the details are older than a token lasts",
            Self::OverRateLimit => "the game sends over the rate limit",
            Self::TokenExpired => "the token has expired",
            Self::GatewayFull => "the gateway is full",
            Self::GatewayDraining => "the gateway is shutting down",
            Self::ServerForbidden => "the gateway may not send to this game server",
            Self::ServerUnreachable => "the gateway can't reach the game server",
            Self::ServerSilent => "the gateway answers, but the game server does not",
            Self::OtherVersion => "the gateway speaks another version of the native protocol",
            Self::PathIdle => "nothing was sent for so long that the relays have closed the path",
            Self::SeatEnded => "the match is over, or the player has lost the seat",
        })
    }
}
