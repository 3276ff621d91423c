//! What is allowed, but earns a warning.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Clients refresh every 60 s, and a slow refresh needs some room.
pub const SHORTEST_SAFE_SECONDS: u32 = 75;

pub fn is_open_to_all(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.permissions().mode() & 0o006 != 0)
}
