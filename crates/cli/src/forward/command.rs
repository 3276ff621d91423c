//! Runs the user's refresh command.

use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// Leaves time for several tries before a token expires.
const TIMEOUT: Duration = Duration::from_secs(20);

/// What the command printed, if it succeeded in time. Its stderr is ours.
pub fn output_of(command: &str) -> Result<Vec<u8>> {
    let mut child =
        shell(command).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("can't start a shell")?;
    let output = collect(&mut child);
    let _already_ended = child.kill();
    child.wait()?;
    output
}

fn collect(child: &mut Child) -> Result<Vec<u8>> {
    let deadline = Instant::now() + TIMEOUT;
    let (stdout, (sender, output)) = (child.stdout.take().context("it has no stdout")?, mpsc::channel());
    thread::spawn(move || sender.send(relaykit_common::text::read_bytes(stdout)));
    if let Ok(output) = output.recv_timeout(TIMEOUT) {
        let output = output.context("can't read its output")?;
        while Instant::now() < deadline {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "it ended with {status}");
                return Ok(output);
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
    bail!("it did not finish within {TIMEOUT:?}")
}

#[cfg(unix)]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(command);
    shell
}

#[cfg(windows)]
fn shell(command: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut shell = Command::new("cmd");
    shell.raw_arg(format!("/S /C \"{command}\""));
    shell
}
