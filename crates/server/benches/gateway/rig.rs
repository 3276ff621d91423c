//! A freshly started proxy, with the load generator on both sides of it.

use std::fs;
use std::net::SocketAddrV4;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use crate::load::Load;
use crate::os::{self, Loopback, SOCKET_BUFFER};
use crate::site::{Process, Relay, Site, wait_until};

pub static CORES: LazyLock<Vec<usize>> = LazyLock::new(os::cores);

#[derive(Clone, Copy, Debug)]
pub enum Proxy {
    /// No proxy: the players send straight to the server.
    Direct,
    Nginx,
    Gateway,
    GatewayWithoutIoUring,
    /// The gateway of another build.
    Baseline,
    /// Two workers, which share the generator's core too.
    TwoWorkers,
    /// An edge and an egress.
    Split,
    /// The same, but only the edge's CPU time counts.
    Edge,
    /// The edge of another build.
    BaselineEdge,
    ThreeEdges,
}

pub struct Rig {
    pub load: Load,
    /// The one that faces the players comes last.
    pub relays: Vec<Relay>,
    proxy: Proxy,
    nginx: Option<Process>,
    site: Site,
}

impl Rig {
    /// `config` holds settings for relaykit-server, as dotted keys.
    pub fn new(proxy: Proxy, players: usize, config: &str) -> Self {
        // The generator gets the last core, and the proxies inherit the others.
        let (others, last) = CORES.split_at(CORES.len() - 1);
        os::pin(if others.is_empty() || matches!(proxy, Proxy::TwoWorkers) { &CORES } else { others });

        let runtime = match proxy {
            Proxy::GatewayWithoutIoUring => "runtime.io_uring = false",
            Proxy::TwoWorkers => "runtime.workers = 2",
            _ => "",
        };
        let site = Site::new(&format!("runtime.socket_buffer_bytes = {SOCKET_BUFFER}\n{runtime}\n{config}"));
        let server = Loopback::new().expect("the server's socket");
        let (mut relays, mut nginx, mut entry) = (Vec::new(), None, server.address());
        match proxy {
            Proxy::Direct => {}
            Proxy::Nginx => {
                entry = Loopback::new().expect("a free port").address();
                nginx = Some(start_nginx(&site, entry, server.address(), players));
            }
            Proxy::Gateway | Proxy::GatewayWithoutIoUring | Proxy::TwoWorkers => {
                relays.push(site.start("gateway"))
            }
            Proxy::Baseline => relays.push(site.start_in(baseline(), "gateway", "config.toml")),
            Proxy::Split | Proxy::Edge | Proxy::BaselineEdge | Proxy::ThreeEdges => {
                relays.push(site.start("egress"));
                let edge = format!("edge --egress {}", relays[0].address);
                match proxy {
                    Proxy::BaselineEdge => relays.push(site.start_in(baseline(), &edge, "config.toml")),
                    Proxy::ThreeEdges => relays.extend([(); 3].map(|()| site.start(&edge))),
                    _ => relays.push(site.start(&edge)),
                }
            }
        }
        let (mut entries, mut tokens) = (vec![entry], vec![Vec::new(); players]);
        if !relays.is_empty() {
            let facing = relays.iter().skip(usize::from(relays.len() > 1));
            entries = facing.map(|relay| SocketAddrV4::new(*entry.ip(), relay.address.port())).collect();
            tokens = site.tokens(server.address().into(), entries[0].into(), players);
        }
        os::pin(last);
        Self { load: Load::new(server, entries, tokens), relays, proxy, nginx, site }
    }

    /// Whether the relay that faces the players says that they have their lane.
    pub fn has_lane(&self) -> bool {
        let log = self.site.path(if self.relays.len() > 1 { "edge.log" } else { "gateway.log" });
        fs::read_to_string(log).is_ok_and(|log| log.contains("\"lane\":true"))
    }

    /// What the relays have dropped, by reason.
    pub fn drops(&self) -> Vec<String> {
        let of = |relay: &Relay| -> Vec<String> {
            let (_, page) = relay.get("/metrics");
            let drops = page.lines().filter_map(|line| line.strip_prefix("relaykit_drops_total"));
            drops.filter(|line| !line.ends_with(" 0")).map(Into::into).collect()
        };
        self.relays.iter().flat_map(of).collect()
    }

    /// Of all the proxy's processes.
    pub fn cpu_time(&self) -> Duration {
        let egress = usize::from(matches!(self.proxy, Proxy::Edge | Proxy::BaselineEdge));
        let processes = self.relays[egress..].iter().map(|relay| &relay.process).chain(&self.nginx);
        processes.map(|process| os::cpu_time(process.0.id())).sum()
    }
}

fn baseline() -> Command {
    Command::new(std::env::var_os("RELAYKIT_BASELINE").expect("RELAYKIT_BASELINE names a relaykit-server"))
}

pub fn resident_kib(relay: &Relay) -> i64 {
    let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", relay.process.0.id())).unwrap();
    let line = rollup.lines().find_map(|line| line.strip_prefix("Rss:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn start_nginx(site: &Site, listen: SocketAddrV4, server: SocketAddrV4, players: usize) -> Process {
    // scripts/bench unpacks Debian's packages there.
    let root = std::env::var("NGINX_ROOT").unwrap_or_default();
    // A flood opens a session for each address too.
    let connections = 2 * players + 16_384;
    let config = format!(
        "load_module '{root}/usr/lib/nginx/modules/ngx_stream_module.so';
        daemon off;
        master_process off;
        pid nginx.pid;
        error_log stderr emerg;
        events {{ worker_connections {connections}; multi_accept on; }}
        stream {{
            server {{
                listen {listen} udp rcvbuf={SOCKET_BUFFER} sndbuf={SOCKET_BUFFER};
                proxy_pass {server};
                proxy_buffer_size 2k;
            }}
        }}"
    );
    fs::write(site.path("nginx.conf"), config).unwrap();
    let mut command = Command::new(format!("{root}/usr/sbin/nginx"));
    let nginx = Process::spawn(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.path("")));
    // It writes this file once it listens.
    wait_until("nginx has started", || site.path("nginx.pid").exists());
    nginx
}
