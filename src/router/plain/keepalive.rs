//! The library's own packets: keepalives and probes. They never eat into the game's part of the
//! rate limit.

use super::health::REPLY_TIMEOUT_US;
use super::routing::{choose, route};
use crate::Addr;
use crate::error::Result;
use crate::router::NEVER;
use crate::router::context::{Context, KEEPALIVE_US};
use crate::router::frame::{self, Gathered};
use crate::router::packet::Route;

/// Relaykit's gateway keeps this from the game server. GameLift passes it on, so it is what common network libraries
/// ignore without a word: docs/integration.md lists them.
pub const KEEPALIVE: &[u8] = b"\x0d\0\0\0relaykit";

/// Between two keepalives that reach a server which did not ask for them. GameLift closes a path after 30 s, so one may
/// be lost.
const RARE_KEEPALIVE_US: u64 = 12_000_000;
/// A player who only listens gets off a dead relay by keepalives alone. So when the server's packets have stopped for
/// this long, keepalives go at the usual rate, until the search has lasted the second time.
const SEARCH_US: (u64, u64) = (2_000_000, 30_000_000);
/// Without a payload of the game's, a probe goes only when the game has sent nothing for this long.
const BARE_PROBE_DELAY_US: u64 = 2_000_000;
/// While nothing answers, a socket of the library's asks our gateway this often whether the path or the server is quiet.
const PATH_CHECK_US: u64 = 1_000_000;

#[derive(Default)]
pub struct Keepalives {
    next_check_us: u64,
    search_until_us: u64,
}

impl Keepalives {
    /// Takes note of a packet from the server. One that is too late for an answer shows that the player is listening.
    #[inline]
    pub fn heard(&mut self, cx: &Context) {
        if cx.now_us >= cx.game.last_sent_us + REPLY_TIMEOUT_US {
            self.search_until_us = cx.now_us + SEARCH_US.1;
        }
    }

    /// When [`poll`](Self::poll) next has something.
    #[inline]
    pub fn due_us(&self, cx: &Context, has_begun: bool) -> u64 {
        // Before the game's first packet, and on a direct path, there is no relay's path to keep open.
        if cx.keepalive_payload.is_empty() && (!has_begun || cx.game.token.is_empty()) {
            return NEVER;
        }
        let due_us = self.keepalive_at_us(cx).min(probe_at_us(cx)).min(self.check_at_us(cx));
        due_us.max(cx.game.rate.spare_at_us())
    }

    fn keepalive_at_us(&self, cx: &Context) -> u64 {
        let (usual_us, rare_us) =
            (cx.game.last_sent_us + KEEPALIVE_US, cx.game.last_sent_us + RARE_KEEPALIVE_US);
        let search_us = (cx.game.last_heard_us + SEARCH_US.0).clamp(usual_us, rare_us);
        let automatic_us = if cx.game.has_own_relays || !cx.keepalive_payload.is_empty() {
            usual_us
        } else if search_us < self.search_until_us {
            search_us
        } else {
            rare_us
        };
        cx.keepalive_at_us(automatic_us).unwrap_or(NEVER)
    }

    fn check_at_us(&self, cx: &Context) -> u64 {
        if cx.game.all_silent && cx.game.has_own_relays && cx.sockets > 0 {
            self.next_check_us
        } else {
            NEVER
        }
    }

    pub fn poll(&mut self, cx: &mut Context, has_begun: bool, datagram: &mut [u8]) -> Result<Option<Route>> {
        if cx.now_us < self.due_us(cx, has_begun) {
            return Ok(None);
        }
        let is_check = cx.now_us >= self.check_at_us(cx);
        let payload =
            if is_check || cx.keepalive_payload.is_empty() { KEEPALIVE } else { &cx.keepalive_payload };
        let length = write(cx, payload, datagram)?;
        // Servers don't answer these, so no reply is expected.
        if !is_check && cx.now_us >= self.keepalive_at_us(cx) {
            // Only one rare keepalive may be lost, so the next does not follow it to a relay that may be dead.
            if cx.keepalive_payload.is_empty() && cx.game.last_heard_us < cx.game.last_sent_us {
                cx.policy.on_acks_stalled(cx.now_us);
            }
            let index = choose(cx);
            cx.game.stats.keepalives_sent += 1;
            return Ok(Some(route(cx, index, length)));
        }
        // A probe may well be lost, so it puts off no keepalive.
        let last_sent_us = cx.game.last_sent_us;
        let route = if is_check { Some(self.check(cx, length)) } else { probe(cx, length) };
        cx.game.last_sent_us = last_sent_us;
        Ok(route)
    }

    fn check(&mut self, cx: &mut Context, length: usize) -> Route {
        self.next_check_us = cx.now_us + PATH_CHECK_US;
        cx.game.stats.probes_sent += 1;
        let index = choose(cx);
        route(cx, index, length)
    }
}

pub fn write(cx: &Context, payload: &[u8], datagram: &mut [u8]) -> Result<usize> {
    frame::write(&mut Gathered { parts: std::iter::once(payload), datagram }, &cx.game.token, usize::MAX)
}

fn probe_at_us(cx: &Context) -> u64 {
    match cx.policy.next_probe_us() {
        Some(due_us) if !cx.keepalive_payload.is_empty() => due_us,
        Some(due_us) if cx.config.keepalive_interval.is_some() => due_us.saturating_add(BARE_PROBE_DELAY_US),
        _ => NEVER,
    }
}

/// Where a copy of the game's packet should go, if the policy wants a relay tested.
pub fn probe_with_copy(cx: &mut Context, length: usize) -> Option<Addr> {
    let is_due = cx.now_us >= cx.policy.next_probe_us()?.max(cx.game.rate.spare_at_us());
    if is_due { probe(cx, length).map(|route| route.to[0]) } else { None }
}

#[cold]
fn probe(cx: &mut Context, length: usize) -> Option<Route> {
    let index = cx.policy.probe(cx.now_us).filter(|&index| index < cx.game.endpoints.current.len())?;
    cx.game.stats.probes_sent += 1;
    Some(route(cx, index, length))
}
