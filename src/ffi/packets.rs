//! The router's calls for each packet and each tick.

use super::addr::relaykit_addr;
use super::guard::with;
use super::pointers::{MAX_DATAGRAM, Out, array, borrow, buffer, null, too_long};
use super::router::{RELAYKIT_MAX_OVERHEAD, relaykit_router};
use super::status::{RELAYKIT_FOREIGN, RELAYKIT_NONE, RELAYKIT_OFF, RELAYKIT_OK, relaykit_status};
use crate::error::{Error, Result, error};
use crate::router::NEVER;
use crate::router::frame::{Gathered, InPlace};
use crate::{Delivery, Incoming, Pick, Route};

const MAX_SLICES: usize = 1024;
/// Tells a filled pick from uninitialised memory.
const PICK_MARK: u32 = 0x7069_636b;

/// Where a framed datagram goes: send its `length` bytes to each of the first `count` addresses, which may be none.
#[repr(C)]
pub struct relaykit_route {
    pub length: u32,
    pub count: u32,
    pub to: [relaykit_addr; 2],
    pub reserved: [u32; 2],
}

impl From<Route> for relaykit_route {
    #[inline]
    fn from(route: Route) -> Self {
        Self {
            length: route.length as u32,
            count: route.count as u32,
            to: route.to.map(Into::into),
            reserved: [0; 2],
        }
    }
}

/// Your packet is the `length` bytes at `datagram + offset`. Treat it as coming from `server`.
#[repr(C)]
pub struct relaykit_delivery {
    pub offset: u32,
    pub length: u32,
    /// The canonical server address, whichever relay carried the packet.
    pub server: relaykit_addr,
    pub reserved: [u32; 4],
}

impl From<Delivery> for relaykit_delivery {
    #[inline]
    fn from(delivery: Delivery) -> Self {
        let (offset, length) = (delivery.offset as u32, delivery.length as u32);
        Self { offset, length, server: delivery.server.into(), reserved: [0; 4] }
    }
}

/// One part of a payload.
#[repr(C)]
pub struct relaykit_slice {
    pub data: *const u8,
    pub len: usize,
}

/// A chosen endpoint and a copy of its token. Copy it freely, and keep it out of logs.
#[repr(C)]
pub struct relaykit_pick {
    pub to: relaykit_addr,
    pub opaque_state: [u32; 8],
    pub opaque_bytes: [u8; RELAYKIT_MAX_OVERHEAD],
}

/// # Safety
/// As for [`array`].
#[inline]
unsafe fn payload<'a>(data: *const u8, len: usize, datagram: *const u8, capacity: usize) -> Result<&'a [u8]> {
    let (start, out) = (data.addr(), datagram.addr());
    if len > MAX_DATAGRAM {
        return Err(too_large(len));
    }
    if len > 0 && start < out.saturating_add(capacity.min(MAX_DATAGRAM)) && out < start.saturating_add(len) {
        return Err(overlap());
    }
    // SAFETY: the caller's promise.
    unsafe { array(data, len, MAX_DATAGRAM, "payload") }
}

#[cold]
fn too_large(len: usize) -> Error {
    error!(PayloadTooLarge, "the payload is {len} bytes, more than any datagram holds")
}

#[cold]
fn overlap() -> Error {
    error!(InvalidArgument, "payload and datagram overlap: use relaykit_router_outgoing_in_place")
}

/// Call before each send. Chooses a relay, and writes the token and your payload into `datagram`, for which
/// `len + RELAYKIT_MAX_OVERHEAD` bytes are always enough. The two buffers must not overlap. A native session may keep
/// the packet, or a part of it, for `relaykit_router_poll_transmit`: up to 1 MiB and 4096 packets can wait.
/// Errors: NO_DETAILS, PAYLOAD_TOO_LARGE, BUFFER_TOO_SMALL, OVER_LIMIT, CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_outgoing(
    router: *mut relaykit_router,
    now_us: u64,
    payload: *const u8,
    len: usize,
    datagram: *mut u8,
    capacity: usize,
    route: *mut relaykit_route,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers; `payload` rules out overlap.
    unsafe {
        with(router, |handle| {
            let (route, payload) =
                (Out::new(route, "route")?, self::payload(payload, len, datagram, capacity)?);
            let datagram = buffer(datagram, capacity, MAX_DATAGRAM, "datagram")?;
            route.set(handle.router.outgoing(now_us, payload, datagram)?.into());
            Ok(())
        })
    }
}

/// Chooses a relay, and writes the token and a payload of up to 1024 parts into `datagram`, which must not overlap
/// them. Their total length plus `RELAYKIT_MAX_OVERHEAD` is always enough.
/// Errors: NO_DETAILS, PAYLOAD_TOO_LARGE, BUFFER_TOO_SMALL, OVER_LIMIT, CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_outgoing_slices(
    router: *mut relaykit_router,
    now_us: u64,
    slices: *const relaykit_slice,
    count: usize,
    datagram: *mut u8,
    capacity: usize,
    route: *mut relaykit_route,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers; `payload` rules out overlap.
    unsafe {
        with(router, |handle| {
            let route = Out::new(route, "route")?;
            let parts = array(slices, count, MAX_SLICES, "slices")?.iter();
            let parts = parts.map(|slice| payload(slice.data, slice.len, datagram, capacity));
            parts.clone().try_for_each(|part| part.map(drop))?;
            let datagram = buffer(datagram, capacity, MAX_DATAGRAM, "datagram")?;
            let frame = &mut Gathered { parts: parts.flatten(), datagram };
            route.set(handle.router.outgoing_frame(now_us, frame)?.into());
            Ok(())
        })
    }
}

/// Chooses a relay, and writes the token in front of your payload, which is the `len` bytes at `buffer + headroom`
/// and is not copied. The datagram to send starts at `buffer + *offset`. A headroom of `RELAYKIT_MAX_OVERHEAD` is
/// always enough. A native session encrypts over your payload.
/// Errors: NO_DETAILS, PAYLOAD_TOO_LARGE, BUFFER_TOO_SMALL, OVER_LIMIT, CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_outgoing_in_place(
    router: *mut relaykit_router,
    now_us: u64,
    buffer: *mut u8,
    headroom: usize,
    len: usize,
    offset: *mut usize,
    route: *mut relaykit_route,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let (offset, route) = (Out::new(offset, "offset")?, Out::new(route, "route")?);
            if len > MAX_DATAGRAM {
                return Err(too_large(len));
            }
            if headroom > MAX_DATAGRAM {
                return Err(too_long("the headroom", headroom, MAX_DATAGRAM));
            }
            let end = headroom + len;
            let mut frame = InPlace::new(self::buffer(buffer, end, end, "buffer")?, headroom)?;
            let routed = handle.router.outgoing_frame(now_us, &mut frame)?;
            offset.set(end - routed.length);
            route.set(routed.into());
            Ok(())
        })
    }
}

/// Chooses a relay for a packet that `relaykit_router_frame` builds later. Errors: NO_DETAILS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_pick(
    router: *mut relaykit_router,
    now_us: u64,
    pick: *mut relaykit_pick,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let out = Out::new(pick, "pick")?;
            let Pick { to, token_len, token } = handle.router.pick(now_us)?;
            let opaque_state = [PICK_MARK, token_len as u32, 0, 0, 0, 0, 0, 0];
            out.set(relaykit_pick { to: to.into(), opaque_state, opaque_bytes: token });
            Ok(())
        })
    }
}

/// Writes a payload into `datagram` behind the token of a `relaykit_router_pick`, even if an update came in between.
/// Send it to `route`: a native session ignores the pick.
/// Errors: NO_DETAILS, PAYLOAD_TOO_LARGE, BUFFER_TOO_SMALL, OVER_LIMIT, CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_frame(
    router: *mut relaykit_router,
    now_us: u64,
    pick: *const relaykit_pick,
    payload: *const u8,
    len: usize,
    datagram: *mut u8,
    capacity: usize,
    route: *mut relaykit_route,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers; `payload` rules out overlap.
    unsafe {
        with(router, |handle| {
            let (route, pick) = (Out::new(route, "route")?, borrow(pick, "pick")?);
            let token_len = pick.opaque_state[1] as usize;
            if pick.opaque_state[0] != PICK_MARK || token_len > RELAYKIT_MAX_OVERHEAD {
                return Err(error!(InvalidArgument, "pick was not filled by relaykit_router_pick"));
            }
            let pick = Pick { to: pick.to.into(), token_len, token: pick.opaque_bytes };
            let payload = self::payload(payload, len, datagram, capacity)?;
            let datagram = buffer(datagram, capacity, MAX_DATAGRAM, "datagram")?;
            route.set(handle.router.frame(now_us, &pick, payload, datagram)?.into());
            Ok(())
        })
    }
}

/// Call after each receive. `RELAYKIT_OK`: `delivery` says where your packet lies. `RELAYKIT_NONE`: it was
/// the library's own. `RELAYKIT_FOREIGN`: it came from no relay of ours, so the socket can be shared.
/// A native session decrypts `datagram` where it lies. Drain `relaykit_router_poll_receive` after each call.
/// Errors: NOT_DRAINED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_incoming(
    router: *mut relaykit_router,
    now_us: u64,
    from: *const relaykit_addr,
    datagram: *mut u8,
    len: usize,
    delivery: *mut relaykit_delivery,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let (out, from) = (Out::new(delivery, "delivery")?, *borrow(from, "from")?);
            if len > MAX_DATAGRAM {
                return Err(too_long("datagram", len, MAX_DATAGRAM));
            }
            Ok(match handle.router.incoming(now_us, from, buffer(datagram, len, len, "datagram")?)? {
                Incoming::Game(delivery) => {
                    out.set(delivery.into());
                    RELAYKIT_OK
                }
                Incoming::Consumed => RELAYKIT_NONE,
                Incoming::Foreign => RELAYKIT_FOREIGN,
            })
        })
    }
}

/// It has no effect: a native session always repairs loss and splits packets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_set_poll_receive(
    router: *mut relaykit_router,
    on: u32,
) -> relaykit_status {
    let _ = on;
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |_| Ok(())) }
}

/// Call it after each `relaykit_router_incoming`, whatever that returned, while it returns `RELAYKIT_OK`. Each call
/// writes a further packet from the game server to the start of `buffer`: one that shared a datagram, or came in
/// pieces. `RELAYKIT_MAX_NATIVE_PAYLOAD` bytes are always enough. Up to 256 packets and 64 KiB can wait.
/// Errors: BUFFER_TOO_SMALL, and the packet stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_poll_receive(
    router: *mut relaykit_router,
    buffer: *mut u8,
    capacity: usize,
    delivery: *mut relaykit_delivery,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let out = Out::new(delivery, "delivery")?;
            let delivery =
                handle.router.poll_receive(self::buffer(buffer, capacity, MAX_DATAGRAM, "buffer")?)?;
            Ok(delivery.map_or(RELAYKIT_NONE, |delivery| {
                out.set(delivery.into());
                RELAYKIT_OK
            }))
        })
    }
}

/// Gives the canonical server address if `from` is one of our relays, and otherwise `RELAYKIT_FOREIGN`. Unlike
/// `relaykit_router_incoming` it changes no relay's health and no counter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_canonical(
    router: *mut relaykit_router,
    now_us: u64,
    from: *const relaykit_addr,
    server: *mut relaykit_addr,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let out = Out::new(server, "server")?;
            Ok(handle.router.canonical(now_us, *borrow(from, "from")?)?.map_or(RELAYKIT_FOREIGN, |server| {
                out.set(server.into());
                RELAYKIT_OK
            }))
        })
    }
}

/// Call each tick while it returns `RELAYKIT_OK`, and send what it gives you: the library's own datagrams,
/// such as keepalives. A buffer as large as the MTU is always enough. Errors: BUFFER_TOO_SMALL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_poll_transmit(
    router: *mut relaykit_router,
    now_us: u64,
    datagram: *mut u8,
    capacity: usize,
    route: *mut relaykit_route,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            let out = Out::new(route, "route")?;
            if datagram.is_null() {
                return Err(null("datagram"));
            }
            let route =
                handle.router.poll_transmit(now_us, buffer(datagram, capacity, MAX_DATAGRAM, "datagram")?)?;
            Ok(route.map_or(RELAYKIT_NONE, |route| {
                out.set(route.into());
                RELAYKIT_OK
            }))
        })
    }
}

/// When to poll again if no packet comes or goes before then, for loops that sleep: at least `now_us`, and
/// UINT64_MAX while no timer runs. Drain `relaykit_router_poll_transmit` and `relaykit_router_poll_event` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_next_deadline(
    router: *mut relaykit_router,
    now_us: u64,
    deadline_us: *mut u64,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            Out::new(deadline_us, "deadline_us")?.set(handle.router.next_deadline(now_us)?.unwrap_or(NEVER));
            Ok(())
        })
    }
}

/// How many more packets, of any size, fit the rate limit right now; `RELAYKIT_OFF` in direct mode or with no limit. Past
/// the limit the relays drop a plain session's packets, and a native session refuses them. Errors: NO_DETAILS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_budget(
    router: *mut relaykit_router,
    now_us: u64,
    packets: *mut u32,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(router, |handle| {
            Out::new(packets, "packets")?.set(handle.router.budget(now_us)?.unwrap_or(RELAYKIT_OFF));
            Ok(())
        })
    }
}

/// Reports that `sendto` failed for `to`, so that the policy can turn away sooner. A full send buffer is no
/// such failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_router_send_failed(
    router: *mut relaykit_router,
    now_us: u64,
    to: *const relaykit_addr,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(router, |handle| handle.router.send_failed(now_us, *borrow(to, "to")?)) }
}
