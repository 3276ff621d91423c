//! The transport that the details have chosen, as a value.

use super::context::Context;
use super::leaving::Remains;
#[cfg(feature = "native")]
use super::native::{Leaving, Native};
use super::plain::Plain;
use crate::Addr;
use crate::details::SessionKey;
use crate::error::Result;

// A router has only one, and a box would cost each plain packet a load.
#[allow(clippy::large_enum_variant)]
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
    pub fn new() -> Self {
        Self::Plain(Plain::default())
    }

    /// What a transport that has been closed has yet to send.
    pub fn into_remains(self, cx: &mut Context) -> Option<Remains> {
        match self {
            Self::Plain(plain) => plain.into_backlog(cx).map(Remains::Plain),
            #[cfg(feature = "native")]
            Self::Native(native) => Leaving::of(*native, cx).map(|it| Remains::Native(Box::new(it))),
        }
    }

    /// The overhead and the longest datagram of the transport that `key` chooses, if that can be used.
    pub fn sizes(key: Option<SessionKey>, token_len: usize, max_datagram: usize) -> Result<(usize, usize)> {
        match key {
            #[cfg(feature = "native")]
            Some(_) => crate::entropy::prepare().and_then(|()| Native::sizes(token_len, max_datagram)),
            _ => Ok((token_len, max_datagram)),
        }
    }

    /// Follows an update: a key starts a native session or carries one on. A plain transport that this ends may have
    /// packets left.
    pub fn update(
        &mut self,
        #[cfg_attr(not(feature = "native"), allow(unused_variables))] cx: &mut Context,
        key: Option<SessionKey>,
        endpoints: &[Addr],
    ) -> Option<Remains> {
        match (&mut *self, key) {
            #[cfg(feature = "native")]
            (Self::Plain(plain), Some(key)) => {
                let native = Self::Native(Box::new(Native::new(cx, key, endpoints, plain.has_begun)));
                plain.cancel_goodbye();
                return std::mem::replace(self, native).into_remains(cx);
            }
            (Self::Plain(plain), _) => plain.update(endpoints),
            #[cfg(feature = "native")]
            (Self::Native(native), key) => key.into_iter().for_each(|key| native.update(cx, key, endpoints)),
        }
        None
    }

    pub fn is_native(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }
}
