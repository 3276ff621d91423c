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
    /// The details name the game server itself, and the config refuses that.
    DirectRefused,
    /// A callback made a call that would have deadlocked.
    Reentrant,
    /// The operating system refused something.
    System,
    /// A panic left the handle unusable.
    Panic,
}

/// A failure and its cause in words. It never holds a token or a key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Error(Box<(ErrorKind, String)>); // Boxed, to keep results small on the hot path.

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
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
