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

impl Default for Chosen {
    fn default() -> Self {
        Self::Plain(Plain::default())
    }
}

impl Chosen {
    /// The overhead and the longest datagram of the transport that `key` chooses.
    pub fn sizes(key: Option<SessionKey>, token_len: usize, max_datagram: usize) -> Result<(usize, usize)> {
        match key {
            #[cfg(feature = "native")]
            Some(_) => Native::sizes(token_len, max_datagram),
            _ => Ok((token_len, max_datagram)),
        }
    }

    /// Follows an update: a key starts a native session or carries one on, and none ends it.
    pub fn update(&mut self, cx: &Context, key: Option<SessionKey>, endpoints: &[Addr]) {
        match (&mut *self, key) {
            (Self::Plain(plain), None) => return plain.update(endpoints),
            #[cfg(feature = "native")]
            (Self::Native(native), Some(key)) => return native.update(cx, key, endpoints),
            #[cfg(feature = "native")]
            (Self::Plain(_), Some(key)) => *self = Self::Native(Box::new(Native::new(cx, key))),
            _ => *self = Self::default(),
        }
        self.update(cx, key.filter(|_| self.is_native()), endpoints);
    }

    pub fn is_native(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }
}
