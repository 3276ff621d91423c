//! Lines from standard input, read on a thread of their own.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

const MAX_LINE: usize = 1024;

/// Sends each line that is not blank or a `#` comment, until the input ends.
pub fn forward_lines(lines: SyncSender<Result<String>>) {
    thread::spawn(move || {
        keep_running_in_the_background();
        let mut stdin = io::stdin().lock();
        loop {
            let mut bytes = Vec::new();
            let line = match stdin.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes) {
                Ok(0) => return,
                Ok(length) if length > MAX_LINE && !bytes.ends_with(b"\n") => {
                    let _ = stdin.skip_until(b'\n');
                    Err(anyhow!("a command is at most {MAX_LINE} bytes long"))
                }
                Ok(_) => Ok(relaykit_common::text::decode(&bytes).0.trim().to_owned()),
                // A background job may yet be brought to the foreground.
                Err(_) if stdin.is_terminal() => {
                    thread::sleep(Duration::from_millis(250));
                    continue;
                }
                Err(_) => return,
            };
            let skipped = line.as_ref().is_ok_and(|line| line.is_empty() || line.starts_with('#'));
            if !skipped && lines.send(line).is_err() {
                return;
            }
        }
    });
}

/// A background job that reads its terminal is suspended, unless it blocks SIGTTIN: then the read fails.
fn keep_running_in_the_background() {
    #[cfg(unix)]
    {
        use nix::sys::signal::{SigSet, Signal};
        let _ = SigSet::from(Signal::SIGTTIN).thread_block();
    }
}
