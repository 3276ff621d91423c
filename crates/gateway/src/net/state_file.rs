//! The file that carries an egress's registry over a restart. Writes are not synced: the kernel keeps them through
//! `kill -9`, and a machine's crash ends its matches anyway.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::{info, warn};

use super::node::Node;
use crate::egress::{MAX_RECORDS, RECORD_LEN, Restored, Store};

const PREFIX: &[u8] = b"relaykit-state-v";
/// The first record: the prefix, the version, a line break and zeros.
const VERSION: &[u8] = b"2\n";
/// A process that was killed holds its lock until it has closed all its sockets.
const LOCK_TRIES: usize = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub struct StateFile {
    file: File,
    records: Vec<u8>,
}

impl StateFile {
    /// Whatever goes wrong costs a log line, and never the start.
    pub fn open(path: &Path) -> Option<Self> {
        let opened = Self::try_open(path).inspect_err(|cause| {
            warn!(
                file = %path.display(),
                %cause,
                "cannot keep state, so players' addresses and bans last only as long as this process; \
                 set STATE_DIRECTORY to a writable folder"
            );
        });
        opened.ok()
    }

    fn try_open(path: &Path) -> Result<Self> {
        path.parent()
            .map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
        let existed = path.exists();
        let file =
            File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        if !file.metadata()?.is_file() {
            bail!("it is not a regular file");
        }
        lock(&file)?;
        let (mut header, mut records) = (Vec::new(), Vec::new());
        (&file).take(RECORD_LEN as u64).read_to_end(&mut header)?;
        (&file).take((MAX_RECORDS * RECORD_LEN) as u64).read_to_end(&mut records)?;

        let mut ours = [PREFIX, VERSION].concat();
        ours.resize(RECORD_LEN, 0);
        match header.strip_prefix(PREFIX) {
            _ if header == ours => {}
            // Its records are read as they are, and replaced as they change.
            Some([b'1', b'\n', ..]) => file.write_all_at(&ours, 0)?,
            Some([b'3'..=b'9', b'\n', ..]) => bail!("a later version of this program wrote it"),
            _ => {
                if existed {
                    warn!(file = %path.display(), "the state file's header is damaged; its whole records still count");
                }
                file.write_all_at(&ours, 0)?;
            }
        }
        // A record that was cut short then counts as damaged.
        records.resize(records.len().next_multiple_of(RECORD_LEN), 0xff);
        Ok(Self { file, records })
    }

    /// Hands the records to the egress, which writes here from now on. It has descriptors for `room` sessions.
    pub fn restore(self, node: &Node, room: usize) {
        let Self { file, records } = self;
        let Some(egress) = node.egress() else { return };
        let config = &node.settings.load().config;
        let Restored { sources, bans, damaged } =
            egress.restore(node.clock.now(), config, records.as_chunks().0, store(file, node));
        sources.iter().take(room).for_each(|&pair| node.held.hold(&config.sessions, pair));
        if damaged > 0 {
            warn!(damaged, "the state file has damaged records; their addresses and bans are lost");
        }
        if sources.len() + bans > 0 {
            info!(addresses = sources.len(), bans, "restored the state");
        }
    }
}

/// For a file that has been deleted. Returns whether the state is kept again.
pub fn store_anew(node: &Node, path: &Path) -> bool {
    let opened = StateFile::open(path).zip(node.egress());
    opened.map(|(state, egress)| egress.store_anew(store(state.file, node))).is_some()
}

fn store(file: File, node: &Node) -> Store {
    let failure = node.findings.state_error.clone();
    Box::new(move |place, record| {
        if let Err(cause) = file.write_all_at(record, ((place + 1) * RECORD_LEN) as u64) {
            *failure.lock() = Some(cause);
        }
    })
}

fn lock(file: &File) -> io::Result<()> {
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            locked => return Ok(locked?),
        }
    }
    Err(io::Error::other("another process is using it"))
}
