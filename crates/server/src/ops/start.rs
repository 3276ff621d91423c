//! Binds the sockets, starts the threads, and says that the process is ready.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::{panic, process, thread};

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use serde::Serialize;
use socket2::SockRef;
use tracing::{error, info, warn};

use super::clock::Clock;
use super::metrics::Metrics;
use super::{Job, Options, Process, Settings, control, http, log, upkeep};
use crate::beacon::Beacon;
use crate::config::Config;
use crate::egress::Egress;
use crate::link::{Receiver, Way};
use crate::net::{Edge, Role, Worker, bind_shared};

const MAX_LISTENERS: usize = 64;
/// For the standard streams, signals, HTTP and reloads.
const SPARE_DESCRIPTORS: usize = 32;

#[derive(Serialize)]
pub struct Ready {
    pub role: &'static str,
    pub listen: Vec<SocketAddr>,
    pub metrics: Option<SocketAddr>,
}

/// Reads the files as a start or a reload would, and opens no socket.
pub fn check(options: &Options) -> Result<()> {
    start_logging();
    Settings::load(options)?.warn(options);
    writeln!(io::stdout(), "ok").context("cannot write to stdout")
}

/// Runs until a signal ends it.
pub fn serve(options: Options) -> Result<()> {
    let clock = Clock::start();
    let signals = control::catch_signals()?;
    start_logging();
    let settings = Settings::load(&options)?;
    settings.warn(&options);
    let descriptors = raise_descriptor_limit()?;
    let Sockets { mut workers, all, listen } = Sockets::bind(&options, &settings.config)?;
    let bind_http = |addr| TcpListener::bind(addr).with_context(|| format!("cannot serve metrics on {addr}"));
    let http = options.metrics.map(bind_http).transpose()?.map(Arc::new);
    let metrics = http.as_ref().map(|listener| listener.local_addr()).transpose()?;

    // A socket is open for its worker, for upkeep and perhaps for the pacer. Each worker has an epoll and two rings.
    let room = descriptors.saturating_sub(3 * all.len() + 3 * workers.len() + SPARE_DESCRIPTORS);
    let role = match options.job {
        Job::Gateway => Role::Gateway(Egress::new(0, room)),
        Job::Edge(_) => Role::Edge(Edge::new()),
        Job::Egress(id) => Role::Egress(Egress::new(id, room), Box::new(Receiver::new(Way::ToEgress))),
        Job::Beacon => Role::Beacon(Mutex::new(Beacon::new())),
    };
    if role.egress().is_some() && room < settings.config.sessions.max.count() {
        warn!(
            sessions = room,
            "the descriptor limit allows fewer sessions than sessions.max; raise `ulimit -Hn`"
        );
    }
    let io_uring = role.egress().is_some() && settings.config.runtime.io_uring && use_io_uring(&mut workers);
    let ready = Ready { role: options.job.name(), listen, metrics };
    let (version, keys) = (env!("CARGO_PKG_VERSION"), settings.key_ids());
    info!(
        role = ready.role,
        version,
        listen = log::list(&ready.listen),
        workers = workers.len(),
        io_uring,
        keys,
        "started"
    );

    let process = Arc::new(Process {
        role,
        settings: ArcSwap::from_pointee(settings),
        clock,
        metrics: Metrics::new(),
        load: upkeep::Load::new(workers.len()),
        draining: false.into(),
        egresses_up: ArcSwap::default(),
        socket_error: Mutex::default(),
    });
    for (index, worker) in workers.into_iter().enumerate() {
        spawn(&process, format!("worker-{index}"), move |process| worker.run(process, index))?;
    }
    spawn(&process, "upkeep".into(), move |process| upkeep::run(process, &all))?;
    if let Some(listener) = http {
        for listener in vec![listener; http::THREADS] {
            spawn(&process, "http".into(), move |process| http::serve(process, &listener))?;
        }
    }

    writeln!(io::stdout(), "{}", serde_json::to_string(&ready)?).context("cannot write to stdout")?;
    control::run(&process, &options, &signals)
}

fn use_io_uring(workers: &mut [Worker]) -> bool {
    let result = workers.iter_mut().try_for_each(Worker::use_io_uring);
    result.inspect_err(|cause| info!(%cause, "going without io_uring, at a little more CPU a packet")).is_ok()
}

/// A process that has lost a thread would serve only some players, so it exits and lets its supervisor restart it.
pub fn start_logging() {
    let logs = tracing_subscriber::fmt().log_internal_errors(false).event_format(log::JsonLines);
    logs.with_writer(io::stderr).init();
    panic::set_hook(Box::new(|panic| {
        error!(%panic, "this is a bug; please report it");
        process::exit(1);
    }));
}

fn spawn(
    process: &Arc<Process>,
    name: String,
    work: impl FnOnce(&Process) -> io::Result<()> + Send + 'static,
) -> Result<()> {
    let process = Arc::clone(process);
    let run = move || {
        if let Err(cause) = work(&process) {
            error!(%cause, "a thread cannot go on");
            process::exit(1);
        }
    };
    thread::Builder::new().name(name).spawn(run).map(drop).context("cannot start a thread")
}

pub fn raise_descriptor_limit() -> Result<usize> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let limit = if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft };
    Ok(limit.try_into().unwrap_or(usize::MAX))
}

struct Sockets {
    workers: Vec<Worker>,
    /// A second handle to each of the workers' sockets.
    all: Vec<UdpSocket>,
    listen: Vec<SocketAddr>,
}

impl Sockets {
    fn bind(options: &Options, config: &Config) -> Result<Self> {
        ensure!(
            options.listen.len() <= MAX_LISTENERS,
            "more than {MAX_LISTENERS} --listen addresses; use a wildcard"
        );
        let buffer = config.runtime.socket_buffer_bytes.count();
        let count = match config.runtime.workers.count() {
            0 => thread::available_parallelism().map_or(1, usize::from),
            count => count,
        };
        let (mut groups, mut listen) = (Vec::new(), Vec::new());
        for &addr in &options.listen {
            let group =
                bind_shared(addr, count, buffer).with_context(|| format!("cannot listen on {addr}"))?;
            listen.push(group[0].local_addr()?);
            groups.push(group);
        }

        let (mut workers, mut all) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let listeners: Vec<_> = groups.iter_mut().filter_map(Vec::pop).collect();
            let mut links = Vec::new();
            if let Job::Edge(_) = options.job {
                links = bind_shared((Ipv4Addr::UNSPECIFIED, 0).into(), 1, buffer)
                    .context("cannot open the link")?;
                // Not every host has IPv6.
                links.extend(bind_shared((Ipv6Addr::UNSPECIFIED, 0).into(), 1, buffer).unwrap_or_default());
            }
            for socket in listeners.iter().chain(&links) {
                all.push(socket.try_clone()?);
            }
            workers.push(Worker::new(listeners, links)?);
        }

        // The kernel reports twice what it grants.
        if let Some(granted) = all.first().and_then(|socket| SockRef::from(socket).recv_buffer_size().ok())
            && granted / 2 < buffer
        {
            warn!(
                bytes = granted / 2,
                "socket buffers are below runtime.socket_buffer_bytes; raise net.core.rmem_max"
            );
        }
        Ok(Self { workers, all, listen })
    }
}
