//! A file that another program rewrites.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

/// Compares contents, since two writes can share a size and a timestamp.
pub struct WatchedFile {
    path: PathBuf,
    seen: Option<Result<Vec<u8>, String>>,
}

impl WatchedFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, seen: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the file holds, or why it can't be read, if that differs from last time.
    pub fn change(&mut self) -> Option<Result<Vec<u8>>> {
        let is_pipe = self.path.metadata().is_ok_and(|metadata| !metadata.is_file());
        if is_pipe && self.seen.is_some() {
            return None;
        }
        let now = File::open(&self.path)
            .and_then(relaykit_common::text::read_bytes)
            .map_err(|cause| cause.to_string());
        if self.seen.as_ref() == Some(&now) {
            return None;
        }
        Some(self.seen.insert(now).clone().map_err(|cause| anyhow!(cause)))
    }
}
