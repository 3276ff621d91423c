//! Rate limits. Time is the steady clock, which threads may hand in slightly out of order.

mod bucket;
mod credit;
mod window;

pub use bucket::{Bucket, Buckets, ByteBudget};
pub use credit::Credit;
pub use window::PacketLimit;

use std::net::{IpAddr, Ipv6Addr};

/// What counts as one source: an IPv4 address, or the /64 that one IPv6 subscriber gets.
pub fn source(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() & (u128::MAX << 64)).into(),
        v4 => v4,
    }
}
