//! Asks the policy for a relay, and counts the packet.

use crate::Addr;
use crate::router::context::Context;
use crate::router::packet::Route;

#[inline(always)]
pub fn choose(cx: &mut Context) -> usize {
    let index = cx.policy.pick(cx.now_us, cx.game.healthy);
    if index < cx.game.endpoints.current.len() { index } else { wrap_bad_pick(cx, index) }
}

/// A bug in a custom policy should not cost the packet.
#[cold]
fn wrap_bad_pick(cx: &mut Context, index: usize) -> usize {
    let count = cx.game.endpoints.current.len();
    cx.events.warn(cx.now_us, format_args!("the policy picked index {index} of {count} endpoints"));
    index % count
}

#[inline(always)]
pub fn route(cx: &mut Context, index: usize, length: usize) -> Route {
    cx.charge(length.saturating_sub(cx.game.token.len()));
    Route { length, count: 1, to: [cx.count_sent(index, length), Addr::default()] }
}
