//! Loss recovery, which both ends share: what has arrived, how long that took, what is lost, and what to send again.

mod received;
mod round_trip;
mod sent;
mod window;

pub use received::Received;
pub use round_trip::RoundTrip;
pub use sent::{Fate, Message, Unacknowledged};
pub use window::Window;
