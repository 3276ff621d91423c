//! What both ends share: a [`Sender`] that packs, paces, repairs and resends messages, and a [`Receiver`] that joins
//! them, takes each once, and acknowledges.

mod black_hole;
mod joiner;
mod messages;
mod pacer;
mod queueing;
mod receiver;
mod repair;
mod round_trip;
mod sender;
mod window;

pub use joiner::Joiner;
pub use messages::{Entry, Fate, Message, Unacknowledged};
pub use receiver::Receiver;
pub use round_trip::RoundTrip;
pub use sender::{Load, Measured, NoRoom, Sender, Shape};
pub use window::Window;
