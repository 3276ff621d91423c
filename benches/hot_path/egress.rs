//! Gives the C++ benchmark an egress to hold a native session with. None of this is timed.

#![allow(unsafe_code)]

#[path = "../../tests/allocations/egress.rs"]
mod egress;

use egress::Egress;

#[unsafe(no_mangle)]
extern "C" fn egress_new() -> Box<Egress> {
    Box::new(Egress::new(1))
}

#[unsafe(no_mangle)]
extern "C" fn egress_free(_: Box<Egress>) {}

#[unsafe(no_mangle)]
extern "C" fn egress_receive(egress: &mut Egress, now_us: u64, port: u16, datagram: &[u8; 512], len: usize) {
    egress.receive(now_us, port, &datagram[..len]);
}

/// The length of the next reply, or 0.
#[unsafe(no_mangle)]
extern "C" fn egress_reply(egress: &mut Egress, port: &mut u16, datagram: &mut [u8; 512]) -> usize {
    let (by, reply) = egress.replies.pop_front().unwrap_or_default();
    datagram[..reply.len()].copy_from_slice(&reply);
    *port = by;
    reply.len()
}
