//! The transport that the details have chosen, as a value.

use super::context::Context;
#[cfg(feature = "native")]
use super::native::Native;
use super::plain::Plain;
use crate::Addr;
use crate::details::SessionKey;
use crate::error::Result;

pub(super) enum Chosen {
    Plain(Plain),
    #[cfg(feature = "native")]
    Native(Box<Native>),
}

/// Calls a method of the [`Transport`](super::transport::Transport) in use. Unlike a trait object, this lets the
/// plain hot path be inlined.
macro_rules! on {
    ($chosen:expr, $method:ident($($argument:expr),*)) => {
        match $chosen {
            Chosen::Plain(plain) => plain.$method($($argument),*),
            #[cfg(feature = "native")]
            Chosen::Native(native) => native.$method($($argument),*),
        }
    };
}
pub(super) use on;

impl Chosen {
    /// For a router that has no details.
    pub fn new(has_played: bool) -> Self {
        Self::Plain(Plain::new(has_played))
    }

    /// The overhead and the longest datagram of the transport that `key` chooses, if that can be used.
    pub fn sizes(key: Option<SessionKey>, token_len: usize, max_datagram: usize) -> Result<(usize, usize)> {
        match key {
            #[cfg(feature = "native")]
            Some(_) => crate::entropy::prepare().and_then(|()| Native::sizes(token_len, max_datagram)),
            _ => Ok((token_len, max_datagram)),
        }
    }

    /// Follows an update: a key starts a native session or carries one on.
    pub fn update(&mut self, cx: &Context, key: Option<SessionKey>, endpoints: &[Addr]) {
        match (&mut *self, key) {
            #[cfg(feature = "native")]
            (Self::Plain(plain), Some(key)) => {
                *self = Self::Native(Box::new(Native::new(cx, key, endpoints, plain.has_begun)));
            }
            (Self::Plain(plain), _) => plain.update(endpoints),
            #[cfg(feature = "native")]
            (Self::Native(native), key) => key.into_iter().for_each(|key| native.update(cx, key, endpoints)),
        }
    }

    pub fn is_native(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }
}
