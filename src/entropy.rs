//! What keeps two processes from encrypting with one key and nonce: the system's random bytes, and notice of a fork.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use relaykit_proto::wire::Key;

use crate::error::{Result, error};

static FORKS: AtomicU32 = AtomicU32::new(0);
static SEED: OnceLock<[u8; 16]> = OnceLock::new();
static DRAWS: AtomicU32 = AtomicU32::new(0);

/// Call it before the first session.
pub fn prepare() -> Result<()> {
    if SEED.get().is_none() {
        let mut seed = [0; 16];
        getrandom::fill(&mut seed)
            .map_err(|cause| error!(System, "the system gives no random bytes: {cause}"))?;
        SEED.get_or_init(|| seed);
    }
    #[cfg(unix)]
    watch_forks()?;
    Ok(())
}

pub fn random() -> [u8; 16] {
    let mut bytes = [0; 16];
    match getrandom::fill(&mut bytes) {
        Ok(()) => bytes,
        // A sandbox can close after `prepare`. These bytes are secret too, and no other call or process has them.
        Err(_) => Key(SEED.get().copied().unwrap_or(bytes))
            .mac(&std::process::id().to_be_bytes(), [&DRAWS.fetch_add(1, Relaxed).to_be_bytes()[..]]),
    }
}

/// It has another value in a forked child than in its parent.
#[inline]
pub fn forks() -> u32 {
    FORKS.load(Relaxed)
}

#[cfg(unix)]
fn watch_forks() -> Result<()> {
    static OUTCOME: OnceLock<libc::c_int> = OnceLock::new();
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only adds to an atomic. The C library removes it when it unloads this library.
    match OUTCOME.get_or_init(|| unsafe { libc::pthread_atfork(None, None, Some(in_child)) }) {
        0 => Ok(()),
        code => Err(error!(System, "the system refused a fork handler, with error {code}")),
    }
}
