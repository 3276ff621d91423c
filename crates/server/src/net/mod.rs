//! Sockets and the threads that move packets.

mod batch;
mod calls;
mod pacer;
mod pulse;
mod roles;
mod session_socket;
mod sockets;
mod worker;

pub use pacer::Pacer;
pub use pulse::Pulse;
pub use roles::{Edge, Role};
pub use session_socket::SessionSocket;
pub use sockets::{bind_shared, receive_drops};
pub use worker::Worker;
