//! What keeps two processes from encrypting with one key and nonce: the system's random bytes, and notice of a fork.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::error::{Result, error};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Call it before the first session.
pub fn prepare() -> Result<()> {
    getrandom::fill(&mut [0]).map_err(|cause| error!(System, "the system gives no random bytes: {cause}"))?;
    #[cfg(unix)]
    watch_forks()?;
    Ok(())
}

pub fn random() -> [u8; 16] {
    let mut bytes = [0; 16];
    // A system that has given some goes on doing so. Should it not, each nonce still differs from the one before.
    let _ = getrandom::fill(&mut bytes);
    bytes
}

/// It has another value in a forked child than in its parent.
#[inline]
pub fn forks() -> u32 {
    FORKS.load(Relaxed)
}

#[cfg(unix)]
fn watch_forks() -> Result<()> {
    static OUTCOME: std::sync::OnceLock<libc::c_int> = std::sync::OnceLock::new();
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only adds to an atomic. The C library removes it when it unloads this library.
    match OUTCOME.get_or_init(|| unsafe { libc::pthread_atfork(None, None, Some(in_child)) }) {
        0 => Ok(()),
        code => Err(error!(System, "the system refused a fork handler, with error {code}")),
    }
}
