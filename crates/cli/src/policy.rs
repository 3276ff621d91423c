//! The built-in policies by name.

use clap::ValueEnum;
use relaykit::policy::{Fallback, Rotation};
use relaykit::{Router, RouterConfig};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PolicyName {
    /// Keeps nearly all packets in order: the fastest relay, left after a few missed replies, or all in turn while
    /// they are equally fast
    Adaptive,
    /// One relay until it has been quiet for 2 s
    Fallback,
    /// All relays in turn, with laggards sitting out 500 ms
    Rotation,
}

impl PolicyName {
    pub fn router(self, config: RouterConfig) -> relaykit::Result<Router> {
        let router = Router::new(config)?;
        match self {
            Self::Adaptive => {}
            Self::Fallback => router.set_policy(0, Box::new(Fallback::default()))?,
            Self::Rotation => router.set_policy(0, Box::new(Rotation::default()))?,
        }
        Ok(router)
    }
}
