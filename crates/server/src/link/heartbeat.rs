//! The link packet by which an edge asks whether an egress is there. The egress sends the same content back.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::{EdgeId, OVERHEAD, Route};
use crate::Flow;
use crate::token::EgressId;

pub const LEN: usize = OVERHEAD + size_of::<EgressId>();

/// No player's packet has this flow, since none arrives at port 0.
const NOBODY: Flow = {
    let nowhere = SocketAddr::new(IpAddr::V6(Ipv6Addr::UNSPECIFIED), 0);
    Flow { remote: nowhere, local: nowhere }
};

/// The route and the body to seal.
pub fn content(edge: EdgeId, egress: EgressId) -> (Route, [u8; size_of::<EgressId>()]) {
    (Route { edge, client: NOBODY }, egress.to_be_bytes())
}

/// The egress that an opened packet asks for or comes from, if it is a heartbeat.
pub fn read(route: &Route, body: &[u8]) -> Option<EgressId> {
    body.try_into().ok().filter(|_| route.client == NOBODY).map(EgressId::from_be_bytes)
}
