//! `relaykit-cli forward`: the library's forwarder, kept supplied with fresh details.

mod command;
mod file;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use relaykit::{
    Addr, CloseReason, Event, Forwarder, ForwarderConfig, LogLevel, Router, RouterConfig, now_us,
};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level::emulate_default_handler;

use crate::policy::PolicyName;
use crate::values::OrOff;
use crate::{Usage, blame_usage, values};
use file::WatchedFile;

const FILE_POLL: Duration = Duration::from_millis(200);
const LOG_BACKLOG: usize = 256;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["details", "refresh_command"]).required(true).multiple(true))]
pub struct Args {
    /// Connection details as JSON, read again whenever the file changes
    #[arg(long, value_name = "FILE")]
    details: Option<PathBuf>,
    /// A shell command that prints fresh details, run at each refresh, and at the start without --details
    #[arg(long, value_name = "COMMAND")]
    refresh_command: Option<String>,
    /// How often to run that command
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = values::duration)]
    refresh_interval: Duration,
    /// The loopback address that the game connects to. It is printed, so port 0 can take any free port
    #[arg(long, value_name = "ADDR")]
    listen: Addr,
    /// Whose details to use, when they hold several players
    #[arg(long, value_name = "ID")]
    player: Option<String>,
    /// How relays are chosen
    #[arg(long, value_name = "NAME", value_enum, default_value_t = PolicyName::Adaptive)]
    policy: PolicyName,
    /// The game tolerates a packet that arrives twice, so doubtful relays can be tested at no risk
    #[arg(long)]
    allow_duplicates: bool,
    /// The game doesn't mind packets that arrive out of order, so all relays can always be used in turn
    #[arg(long)]
    allow_reordering: bool,
    /// The packets a second that the relays accept, or off [default: what the details state, or else 100]
    #[arg(long, value_name = "N", value_parser = values::number_or_off)]
    rate_limit: Option<OrOff<u32>>,
    /// Past the rate limit, leave packets out evenly. Otherwise the relays may drop the end of every second
    #[arg(long)]
    thin_excess: bool,
    /// The largest IP packet that the path carries, or off. A larger one is split in a native session, and
    /// otherwise goes out as fragments, with a warning
    #[arg(long, value_name = "BYTES", default_value = "1500", value_parser = values::number_or_off)]
    mtu: OrOff<u32>,
    /// How long the game may send nothing before a keepalive goes out, or off [default: 5s, or 12s on GameLift
    /// without --keepalive-payload]
    #[arg(long, value_name = "TIME", value_parser = values::duration_or_off)]
    keepalive: Option<OrOff<Duration>>,
    /// A packet that the game server should get as a keepalive
    #[arg(long, value_name = "HEX", value_parser = values::hex_bytes)]
    keepalive_payload: Option<Box<[u8]>>,
    /// In a native session, send every packet by two relays, so that a relay's death leaves no gap
    #[arg(long)]
    redundant: bool,
    /// In a native session, carry no copies to repair loss
    #[arg(long)]
    no_repair: bool,
    /// Refuse details without a SessionKey, which would leave the game's packets readable
    #[arg(long)]
    require_encryption: bool,
    /// Refuse details without a token, instead of connecting straight to the game server
    #[arg(long)]
    refuse_direct: bool,
    /// Exit after this long
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// Exit when stdin closes. Give it a pipe, and the forwarder ends with your program, even after a crash
    #[arg(long)]
    until_stdin_closes: bool,
}

pub fn run(args: Args) -> Result<()> {
    let started = Instant::now();
    let mut config = RouterConfig::default();
    config.allow_duplicates = args.allow_duplicates;
    config.allow_reordering = args.allow_reordering;
    if matches!(args.rate_limit, Some(OrOff(Some(0))))
        || args.keepalive.is_some_and(|it| it.0 == Some(Duration::ZERO))
    {
        bail!(Usage("--rate-limit and --keepalive take a value above 0, or off".into()));
    }
    config.rate_limit = args.rate_limit.map_or(config.rate_limit, |limit| limit.0);
    config.thin_excess = args.thin_excess;
    config.mtu = args.mtu.0;
    config.keepalive_interval = args.keepalive.map_or(config.keepalive_interval, |interval| interval.0);
    config.redundant = args.redundant;
    config.no_repair = args.no_repair;
    config.require_encryption = args.require_encryption;
    config.refuse_direct = args.refuse_direct;
    config.refresh_interval = Some(args.refresh_interval);
    let router = args.policy.router(config).map_err(blame_usage)?;
    router.set_keepalive_payload(&args.keepalive_payload.unwrap_or_default()).map_err(blame_usage)?;

    // The logger runs on the packets' path, so it must never wait for a terminal.
    let (lines, backlog) = mpsc::sync_channel(LOG_BACKLOG);
    router.set_logger(Some(Box::new(move |level, line| drop(lines.try_send((level, line.to_owned()))))))?;

    let mut config = ForwarderConfig::default();
    config.listen = Some(args.listen);
    let forwarder = Forwarder::start(&router, config).map_err(blame_usage)?;

    let supply = Supply { router: router.clone(), player: args.player };
    let mut file = args.details.map(WatchedFile::new);
    match (&mut file, &args.refresh_command) {
        (Some(file), _) => supply.update_from_file(file)?,
        (None, Some(command)) => supply.update_from_command(command)?,
        (None, None) => unreachable!("clap requires one of them"),
    }
    let signal = catch_signals()?;
    writeln!(io::stdout(), "{}", forwarder.local_addr())?;

    let stdin = args.until_stdin_closes.then(drain_stdin);
    // Not the library's refresh thread: a command would inherit its blocked signals.
    thread::scope(|scope| {
        let mut refresh: Option<ScopedJoinHandle<()>> = None;
        while args.duration.is_none_or(|duration| started.elapsed() < duration) {
            if let signal @ 1.. = signal.load(Relaxed) {
                drop(forwarder);
                return Ok(emulate_default_handler(signal as i32)?);
            }
            if stdin.as_ref().is_some_and(JoinHandle::is_finished) {
                log(LogLevel::Info, "stdin is closed: exiting");
                break;
            }
            // The logger has them all.
            while let Some(event) = router.poll_event(now_us())? {
                if event == Event::Closed(CloseReason::Replaced) {
                    bail!("{event}; start this command again to take the session back");
                }
                if event == Event::Closed(CloseReason::Kicked) {
                    bail!("{event}");
                }
                if let (Event::RefreshDue, Some(command)) = (event, &args.refresh_command)
                    && refresh.as_ref().is_none_or(ScopedJoinHandle::is_finished)
                {
                    refresh = Some(scope.spawn(|| report(supply.update_from_command(command))));
                }
            }
            if let Ok((level, line)) = backlog.recv_timeout(FILE_POLL) {
                log(level, &line);
            }
            report(file.as_mut().map_or(Ok(()), |file| supply.update_from_file(file)));
        }
        Ok(())
    })
}

/// Gives the signal that has asked the program to end, or 0. The forwarder says goodbye first.
fn catch_signals() -> Result<Arc<AtomicUsize>> {
    let caught = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
    }
    Ok(caught)
}

struct Supply {
    router: Router,
    player: Option<String>,
}

impl Supply {
    fn update_from_file(&self, file: &mut WatchedFile) -> Result<()> {
        let updated = file.change().map_or(Ok(()), |json| self.update(&json?));
        updated.with_context(|| format!("can't use {:?}", file.path()))
    }

    fn update_from_command(&self, command: &str) -> Result<()> {
        // The command line may hold a credential, so it stays out of the log.
        command::output_of(command).and_then(|json| self.update(&json)).context("the refresh command failed")
    }

    fn update(&self, json: &[u8]) -> Result<()> {
        Ok(self.router.update(now_us(), values::details(json, self.player.as_deref())?)?)
    }
}

/// The thread ends when stdin does, as a pipe does once the program at its other end is gone.
fn drain_stdin() -> JoinHandle<()> {
    thread::spawn(|| drop(io::copy(&mut io::stdin(), &mut io::sink())))
}

fn report(refresh: Result<()>) {
    if let Err(error) = refresh {
        log(LogLevel::Warning, &format!("{error:#}; the old details stay"));
    }
}

/// A closed stderr must not end the match.
fn log(level: LogLevel, line: &str) {
    let label = if level == LogLevel::Warning { "warning" } else { "info" };
    let time = humantime::format_rfc3339_seconds(std::time::SystemTime::now());
    let _ = writeln!(io::stderr(), "{time} {label}: {line}");
}
