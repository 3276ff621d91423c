//! The main thread: signals, and every log line. Drops are logged as a summary, so no flood can fill the log.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tracing::{error, info, warn};

use super::metrics::Reload;
use super::{Options, Process, Settings, log};
use crate::config::Runtime;
use crate::tally::{Drops, Reason};
use crate::token::EgressId;

const PERIOD_MS: u16 = 100;
const SUMMARY_PERIOD: Duration = Duration::from_secs(10);
/// A process without sessions has drained when it has passed nothing on for this long.
const QUIET: Duration = Duration::from_secs(1);

/// Call it before any thread starts, so that all of them leave these signals to `run`.
pub fn catch_signals() -> Result<SignalFd> {
    let signals = SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block()?;
    Ok(SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?)
}

/// Returns when the process should exit.
pub fn run(process: &Process, options: &Options, signals: &SignalFd) -> Result<()> {
    let mut summary = Summary::default();
    let mut drain = None;
    loop {
        match poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], PERIOD_MS) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let now = process.clock.steady();
        match signals.read_signal()?.map(|signal| signal.ssi_signo as i32) {
            Some(libc::SIGHUP) => reload(process, options),
            Some(libc::SIGTERM) if drain.is_none() => drain = Some(Drain::start(process, now)),
            Some(_) => break,
            None => {}
        }
        if drain.as_mut().is_some_and(|drain| drain.is_over(process, now)) {
            break;
        }
        if now >= summary.logged_at + SUMMARY_PERIOD {
            summary.log(process, now);
            summary.log_egresses(process);
            if drain.is_some() {
                info!(sessions = process.sessions(), "still draining");
            }
        }
    }
    summary.log(process, process.clock.steady());
    info!(sessions = process.sessions(), "stopped");
    Ok(())
}

fn reload(process: &Process, options: &Options) {
    match Settings::load(options) {
        Ok(mut settings) => {
            settings.warn(options);
            let waiting =
                keep_until_restart(&mut settings.config.runtime, &process.settings.load().config.runtime);
            let keys = settings.key_ids();
            process.settings.store(Arc::new(settings));
            if waiting.is_empty() {
                info!(keys, "reloaded");
                process.metrics.reloaded(Reload::Ok);
            } else {
                warn!(keys, needs_restart = log::list(&waiting), "reloaded in part");
                process.metrics.reloaded(Reload::Partial);
            }
        }
        Err(cause) => {
            process.metrics.reloaded(Reload::Failed);
            error!(cause = format!("{cause:#}"), "reload failed; the old keys and settings stay");
        }
    }
}

/// Puts back the values that only a restart can change, and names those that differed.
fn keep_until_restart(new: &mut Runtime, running: &Runtime) -> Vec<&'static str> {
    fn keep<T: Copy + PartialEq>(new: &mut T, running: T, key: &'static str) -> Option<&'static str> {
        (std::mem::replace(new, running) != running).then_some(key)
    }
    let differed = [
        keep(&mut new.workers, running.workers, "runtime.workers"),
        keep(&mut new.socket_buffer_bytes, running.socket_buffer_bytes, "runtime.socket_buffer_bytes"),
        keep(&mut new.io_uring, running.io_uring, "runtime.io_uring"),
    ];
    differed.into_iter().flatten().collect()
}

struct Drain {
    deadline: Duration,
    packets: u64,
    last_packet: Duration,
}

impl Drain {
    fn start(process: &Process, now: Duration) -> Self {
        process.role.egress().inspect(|egress| egress.refuse_newcomers());
        process.draining.store(true, Relaxed);
        let Runtime { drain_seconds, edge_drain_seconds, .. } = process.settings.load().config.runtime;
        let sessions = process.sessions();
        let seconds = if sessions.is_some() { drain_seconds } else { edge_drain_seconds };
        info!(sessions, at_most_seconds = seconds.0, "draining; signal again to stop at once");
        Self { deadline: now + seconds.seconds(), packets: 0, last_packet: now }
    }

    fn is_over(&mut self, process: &Process, now: Duration) -> bool {
        let packets = process.metrics.packets.iter().map(|counter| counter.get()).sum();
        if packets != self.packets {
            (self.packets, self.last_packet) = (packets, now);
        }
        let idle = match process.sessions() {
            Some(sessions) => sessions == 0,
            None => now >= self.last_packet + QUIET,
        };
        let cut_short = !idle && now >= self.deadline;
        if cut_short {
            warn!(sessions = process.sessions(), "the drain's time is up, with players still here");
        }
        idle || cut_short
    }
}

#[derive(Default)]
struct Summary {
    logged_at: Duration,
    drops: Drops,
    shedding_level: i64,
    silent_egresses: BTreeSet<EgressId>,
}

impl Summary {
    fn log_egresses(&mut self, process: &Process) {
        for (&egress, &up) in process.egresses_up.load_full().iter() {
            if up && self.silent_egresses.remove(&egress) {
                info!(egress, "the egress answers again");
            } else if !up && self.silent_egresses.insert(egress) {
                warn!(egress, "the egress does not answer; check its address, id, keys, clock and firewall");
            }
        }
    }

    fn log(&mut self, process: &Process, now: Duration) {
        let seconds = (now - self.logged_at).as_secs();
        for ((reason, counter), logged) in
            Reason::LABELS.iter().zip(&process.metrics.drops).zip(&mut self.drops.0)
        {
            let packets = counter.get() - *logged;
            if packets > 0 {
                info!(reason, packets, seconds, "dropped");
                *logged += packets;
            }
        }
        let shedding_level = process.metrics.shedding_level.get();
        if shedding_level != self.shedding_level {
            warn!(shedding_level, "the shedding level has changed");
        }
        // Taken first: a slow log must not hold a lock that workers need.
        let socket_error = process.socket_error.lock().take();
        if let Some(cause) = socket_error {
            warn!(%cause, "a new session got no socket; check the routes, free ports and descriptor limit");
        }
        (self.logged_at, self.shedding_level) = (now, shedding_level);
    }
}
