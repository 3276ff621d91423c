//! The forwarder's handle.

use super::addr::relaykit_addr;
use super::guard::{Handle, borrow_handle, free, make, with};
use super::pointers::{Growable, Out, read_growable};
use super::router::relaykit_router;
use super::status::relaykit_status;
use crate::{Forwarder, ForwarderConfig};

/// A loopback port that an unchanged game connects to as if it were the server.
pub struct relaykit_forwarder(Forwarder);

impl Handle for relaykit_forwarder {
    const NAME: &str = "forwarder";

    fn poison(&self) {
        self.0.router().poison();
    }
}

/// A forwarder's settings. Zero in any field means its default.
#[repr(C)]
#[derive(Default)]
pub struct relaykit_forwarder_config {
    /// `sizeof(relaykit_forwarder_config)`.
    pub size: u32,
    /// A loopback address. Default: any free port on 127.0.0.1. With 127.0.0.1 or ::1, the same port of the
    /// other is served too, if it can be opened.
    pub listen: relaykit_addr,
}

// SAFETY: `repr(C)`, size first, and only integers, all aligned to four bytes.
unsafe impl Growable for relaykit_forwarder_config {
    const NAME: &str = "relaykit_forwarder_config";
    const FIRST_SIZE: usize = 28;
}

/// Makes a forwarder: a loopback port, and a thread that carries a local game's packets through `router`, even
/// those over its MTU. Go on using the router for updates, events and statistics, with times from
/// `relaykit_now_us`. Free the forwarder and the router in either order. `config` may be NULL. Errors: SYSTEM.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_forwarder_new(
    router: *mut relaykit_router,
    config: *const relaykit_forwarder_config,
    out: *mut *mut relaykit_forwarder,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        make(out, || {
            let config = read_growable(config)?;
            let config = ForwarderConfig { listen: config.listen.unless_zero() };
            Forwarder::start(&borrow_handle(router)?.router, config).map(relaykit_forwarder)
        })
    }
}

/// Passes on the game's last packets, calls `relaykit_router_close`, and ends the forwarder's thread and sockets. If
/// packets wait for a native handshake, or behind a burst, that takes as long as they need, up to 10 s. A new forwarder
/// on the same router carries on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_forwarder_free(forwarder: *mut relaykit_forwarder) {
    // SAFETY: the header's contract for pointers.
    unsafe { free(forwarder) }
}

/// Where the game should connect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_forwarder_local_addr(
    forwarder: *mut relaykit_forwarder,
    addr: *mut relaykit_addr,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(forwarder, |forwarder| {
            Out::new(addr, "addr").map(|out| out.set(forwarder.0.local_addr().into()))
        })
    }
}
