//! Sockets and the threads that move packets.

mod batch;
mod pulse;
mod roles;
mod sockets;
mod worker;

pub use pulse::Pulse;
pub use roles::{Edge, Role};
pub use sockets::{SessionSocket, bind_shared, receive_drops};
pub use worker::Worker;
