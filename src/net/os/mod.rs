//! The system calls that the standard library lacks, one file for each platform.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub(crate) use platform::{
    fault_of, keep_library_loaded, native_handle, wait_readable, with_signals_blocked,
};

/// Microseconds on a monotonic clock that keeps counting while the system sleeps.
pub fn now_us() -> u64 {
    platform::now_us()
}
