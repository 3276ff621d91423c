//! A program whose lines can be waited for. Dropping it kills it.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

/// For a start or a download. The slowest download takes a sixth of it.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Process {
    child: Child,
    /// Of stdout and stderr together, each with the time when it came.
    lines: Receiver<(String, Instant)>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (output, input) = io::pipe().unwrap();
        let child = command.stdin(Stdio::null()).stdout(input.try_clone().unwrap()).stderr(input).spawn();
        let child = child.unwrap_or_else(|error| panic!("can't start {:?}: {error}", command.get_program()));
        // The command holds the pipe open, and would hide the program's end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| {
                sender.send((String::from_utf8_lossy(&line).into_owned(), Instant::now()))
            })
        });
        Self { child, lines }
    }

    /// The next line that `is_it` accepts, unless the program ends or the time is up.
    pub fn wait_for(&self, is_it: impl Fn(&str) -> bool) -> Option<(String, Instant)> {
        let deadline = Instant::now() + TIMEOUT;
        let next = || self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        std::iter::from_fn(next).find(|(line, _)| is_it(line))
    }

    pub fn lines_so_far(&self) -> impl Iterator<Item = String> {
        self.lines.try_iter().map(|(line, _)| line)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _already_ended = self.child.kill();
        self.child.wait().unwrap();
    }
}

pub fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
