//! Sockets, and the threads that drive a role with them: workers for the packets, and one thread for the timers.

mod batch;
mod calls;
mod heartbeats;
mod metrics;
mod node;
mod outbox;
mod role;
mod session_socket;
mod settings;
mod sockets;
mod start;
mod upkeep;
mod worker;

pub use node::Node;
pub use settings::{Job, Settings};
pub use start::{Started, start};
