//! The library's one error type.

/// The result of a call that can fail. A failed call changes nothing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for code to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a setting is out of range.
    InvalidArgument,
    /// An address, a token or a JSON document can't be used, or is past a limit.
    InvalidInput,
    /// The output does not fit into the caller's buffer.
    BufferTooSmall,
    /// The payload and its token do not fit into the MTU.
    PayloadTooLarge,
    /// The router has no connection details yet.
    NoDetails,
    /// The details name the game server itself, and the config refuses that or the match is relayed.
    DirectRefused,
    /// A callback made a call that would have deadlocked.
    Reentrant,
    /// The operating system refused something.
    System,
    /// A panic left the handle unusable.
    Panic,
    /// The packet was not sent, because the game is past the rate limit or too many packets wait already.
    OverLimit,
    /// The packet was not sent, because the player was replaced or kicked.
    Closed,
    /// Packets from the game server wait for [`Router::poll_receive`](crate::Router::poll_receive).
    NotDrained,
}

/// A failure and its cause in words. It never holds a token or a key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.message())]
pub struct Error(Cause);

/// Behind a pointer, to keep results small on the hot path.
#[derive(Clone, Debug)]
enum Cause {
    Made(Box<(ErrorKind, String)>),
    Fixed(&'static (ErrorKind, &'static str)),
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Cause::Made(Box::new((kind, message.into()))))
    }

    /// For a failure that a correct program meets in play, where nothing may allocate.
    pub(crate) const fn fixed(cause: &'static (ErrorKind, &'static str)) -> Self {
        Self(Cause::Fixed(cause))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::Made(made) => made.0,
            Cause::Fixed(fixed) => fixed.0,
        }
    }

    pub(crate) fn message(&self) -> &str {
        match &self.0 {
            Cause::Made(made) => &made.1,
            Cause::Fixed(fixed) => fixed.1,
        }
    }
}

/// `error!(Kind, "format", ...)` builds an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;

/// Text from outside, made safe for one line of a message: quoted, escaped and cut short.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 100;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
