//! Starts the backend, and then waits for signals on the main thread.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signalfd::SignalFd;
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::metrics::Metrics;
use super::provider::CALL_LIMIT;
use super::queue::{Queue, Redis};
use super::upkeep::{self, Ticker};
use super::{Backend, Options, Settings, http};
use crate::ops::clock::Clock;
use crate::ops::start::{Ready, raise_descriptor_limit, start_logging};
use crate::ops::{self, control, log};

const PERIOD_MS: u16 = 50;
const BACKLOG: u32 = 4096;

/// Reads the files as a start or a reload would, and opens no socket.
pub fn check(options: &Options) -> Result<()> {
    start_logging();
    Runtime::new().context("cannot start the threads")?.block_on(Settings::load(options, &Arc::default()))?;
    writeln!(io::stdout(), "ok").context("cannot write to stdout")
}

/// Runs until a signal ends it.
pub fn serve(options: Options) -> Result<()> {
    let signals = control::catch_signals()?;
    start_logging();
    let runtime = Runtime::new().context("cannot start the threads")?;
    let (stop, stopped) = watch::channel(());
    let (backend, ready) = runtime.block_on(start(&options, stopped))?;
    writeln!(io::stdout(), "{}", serde_json::to_string(&ready)?).context("cannot write to stdout")?;

    // First /readyz fails, so that load balancers turn away. Then the requests in hand are finished.
    let (mut closing, mut closed) = (None, false);
    loop {
        let now = backend.clock.steady();
        match next_signal(&signals)? {
            Some(libc::SIGHUP) => runtime.block_on(reload(&backend, &options)),
            Some(libc::SIGTERM) if closing.is_none() => closing = Some(now + drain(&backend)),
            Some(_) => break,
            None => {}
        }
        let Some(closing) = closing.filter(|&closing| now >= closing) else { continue };
        if !closed {
            stop.send_replace(());
            closed = true;
        }
        if stop.is_closed() || now >= closing + CALL_LIMIT {
            break;
        }
    }
    info!("stopped");
    runtime.shutdown_background();
    Ok(())
}

async fn start(options: &Options, stopped: watch::Receiver<()>) -> Result<(Arc<Backend>, Ready)> {
    let edges = Arc::default();
    let settings = Settings::load(options, &edges).await?;
    let config = &settings.config;
    let listen = config.listen.context("pass --listen, or set `listen` in the config")?;
    ensure!(!options.dev || listen.ip().is_loopback(), "--dev trusts anyone, so it listens on loopback only");
    let listener = bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
    let bind_pages =
        |addr| TcpListener::bind(addr).with_context(|| format!("cannot serve metrics on {addr}"));
    let pages = config.metrics.map(bind_pages).transpose()?.map(Arc::new);
    if raise_descriptor_limit()? < config.http.max_connections.count() {
        warn!("the descriptor limit is below http.max_connections; raise `ulimit -Hn`");
    }

    let metrics = pages.as_ref().map(|pages| pages.local_addr()).transpose()?;
    let ready = Ready { role: "backend", listen: vec![listener.local_addr()?], metrics };
    let (version, keys) = (env!("CARGO_PKG_VERSION"), log::list(&settings.keys.ids()));
    info!(role = ready.role, version, listen = log::list(&ready.listen), dev = options.dev, keys, "started");

    let urls = config.queue.redis.0.clone();
    let backend = Arc::new(Backend {
        queue: Queue::new((!urls.is_empty()).then(|| Redis::new(urls, &config.queue.namespace.0))),
        settings: ArcSwap::from_pointee(settings),
        clock: Clock::start(),
        edges,
        limits: http::Limits::default(),
        metrics: Metrics::new(),
        draining: false.into(),
        complaints: Default::default(),
    });
    // It starts without Redis too, since players in a match need it for their tokens.
    let mut ticker = Ticker::new(Arc::clone(&backend));
    ticker.tick().await;
    tokio::spawn(ticker.run());
    tokio::spawn(upkeep::every_second(Arc::clone(&backend)));
    tokio::spawn(http::serve(Arc::clone(&backend), listener, stopped));
    for pages in vec![pages; ops::http::THREADS].into_iter().flatten() {
        let backend = Arc::clone(&backend);
        let serve = move || ops::http::serve(&*backend, &pages);
        thread::Builder::new().name("pages".into()).spawn(serve).context("cannot start a thread")?;
    }
    Ok((backend, ready))
}

fn bind(address: SocketAddr) -> io::Result<tokio::net::TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn next_signal(signals: &SignalFd) -> Result<Option<i32>> {
    match poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], PERIOD_MS) {
        Ok(_) | Err(Errno::EINTR) => Ok(signals.read_signal()?.map(|signal| signal.ssi_signo as i32)),
        Err(error) => Err(error.into()),
    }
}

fn drain(backend: &Backend) -> Duration {
    backend.draining.store(true, Relaxed);
    let seconds = backend.settings.load().config.http.drain_seconds;
    info!(seconds = seconds.0, "draining; signal again to stop at once");
    seconds.seconds()
}

async fn reload(backend: &Backend, options: &Options) {
    let result = match Settings::load(options, &backend.edges).await {
        Ok(mut settings) => {
            let waiting = settings.config.keep_until_restart(&backend.settings.load().config);
            let keys = log::list(&settings.keys.ids());
            backend.settings.store(Arc::new(settings));
            if waiting.is_empty() {
                info!(keys, "reloaded");
                "ok"
            } else {
                warn!(keys, needs_restart = log::list(&waiting), "reloaded in part");
                "partial"
            }
        }
        Err(cause) => {
            error!(cause = format!("{cause:#}"), "reload failed; the old keys and settings stay");
            "failed"
        }
    };
    backend.metrics.reloads.with_label_values(&[result]).inc();
}
