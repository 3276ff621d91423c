//! The library's own packets: keepalives and probes. They never eat into the game's part of the rate limit.

use super::routing::{choose, route};
use crate::Addr;
use crate::error::Result;
use crate::router::NEVER;
use crate::router::context::Context;
use crate::router::frame::{self, Gathered};
use crate::router::packet::Route;

/// A bare token may puzzle a server, so it serves as a probe only when the game has sent nothing for this long.
const BARE_PROBE_DELAY_US: u64 = 2_000_000;

/// When [`poll`] next has something.
pub fn due_us(cx: &Context) -> u64 {
    cx.keepalive_at_us().unwrap_or(NEVER).min(probe_at_us(cx)).max(cx.game.rate.spare_at_us())
}

fn probe_at_us(cx: &Context) -> u64 {
    match cx.policy.next_probe_us() {
        Some(due_us) if !cx.keepalive_payload.is_empty() => due_us,
        Some(due_us) if cx.config.keepalive_interval.is_some() => due_us.saturating_add(BARE_PROBE_DELAY_US),
        _ => NEVER,
    }
}

pub fn poll(cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
    if cx.now_us < due_us(cx) {
        return Ok(None);
    }
    let mut keepalive = Gathered { parts: std::iter::once(&cx.keepalive_payload[..]), datagram };
    let length = frame::write(&mut keepalive, &cx.game.token, cx.game.max_datagram)?;
    // Servers don't answer these, so no reply is expected.
    if cx.keepalive_at_us().is_some_and(|at_us| cx.now_us >= at_us) {
        let index = choose(cx);
        cx.game.stats.keepalives_sent += 1;
        return Ok(Some(route(cx, index, length)));
    }
    // A probe may well be lost, so it puts off no keepalive.
    let last_sent_us = cx.game.last_sent_us;
    let route = probe(cx, length);
    cx.game.last_sent_us = last_sent_us;
    Ok(route)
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
