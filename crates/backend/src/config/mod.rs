//! The backend's TOML file. The server's deploy/backend.toml explains every key.

#[cfg(feature = "gamelift")]
pub mod gamelift;
mod redis_url;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use relaykit_common::config::{
    self, Network, Number, Rate, at, check_version, is_destination, read, refuse_tables,
};
use relaykit_common::ops::keep;
use relaykit_common::table;
use relaykit_keys::{EgressId, MOST_PACKETS_PER_SECOND};
use serde::Deserialize;
use toml::Spanned;

pub use redis_url::RedisUrl;

const MAX_LOCATIONS: usize = 512;
const MAX_EDGES: usize = 256;
const MAX_SERVERS: usize = 10_000;
pub const MAX_SEATS: u32 = 10_000;
const RELAY_TABLES: &[&str] =
    &["runtime", "sessions", "admission", "player", "native", "shedding", "classes", "egresses", "beacon"];

table!(Config {
    version: i64 = 1,
    listen: Option<SocketAddr> = None,
    metrics: Option<SocketAddr> = None,
    key_file: Option<PathBuf> = None,
    auth: Auth = Auth::default(),
    http: Http = Http::default(),
    queue: Queue = Queue::default(),
    tokens: Tokens = Tokens::default(),
    locations: Vec<Spanned<Location>> = Vec::new(),
    gamelift: Option<Spanned<GameLift>> = None,
});

#[cfg(feature = "gamelift")]
type GameLift = gamelift::Config;
#[cfg(not(feature = "gamelift"))]
type GameLift = serde::de::IgnoredAny;

table!(Auth {
    secret_file: Option<PathBuf> = None,
    public_key_file: Option<PathBuf> = None,
    jwks_file: Option<PathBuf> = None,
    issuer: Option<String> = None,
    audience: Option<String> = None,
    report_secret_file: Option<PathBuf> = None,
});

table!(Http {
    per_ip: Rate = Rate::new(100, 500),
    per_player: Rate = Rate::new(10, 20),
    trusted_proxies: Vec<Network> = Vec::new(),
    max_connections: Number<1, 1_000_000> = Number(20_000),
    connections_per_ip: Number<1, 1_000_000> = Number(500),
    timeout_seconds: Number<1, 3600> = Number(15),
    drain_seconds: Number<0, 3600> = Number(5),
});

table!(Queue {
    admit_per_second: Number<1, 100_000> = Number(100),
    cpu_ceiling_percent: Number<1, 100> = Number(65),
    patience_seconds: Number<2, 3600> = Number(20),
    seat_seconds: Number<2, 86_400> = Number(300),
    max_waiting: Number<1, 100_000_000> = Number(1_000_000),
    redis: RedisUrls = RedisUrls(Vec::new()),
    namespace: Name = Name("default".into()),
});

table!(Tokens {
    native: bool = false,
    seconds: Number<1, 604_800> = Number(180),
    endpoints: Number<1, 16> = Number(3),
    packets_per_second: Number<1, MOST_PACKETS_PER_SECOND> = Number(MOST_PACKETS_PER_SECOND),
});

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Location {
    pub name: Name,
    pub beacon: Option<Spanned<Beacon>>,
    pub edges: Vec<Spanned<Edge>>,
    pub servers: Vec<Spanned<Server>>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a table such as { address = \"192.0.2.1:7000\" }")]
pub struct Edge {
    pub address: Destination,
    pub health: Option<Destination>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a table such as { address = \"10.0.1.20:7777\", seats = 10 }")]
pub struct Server {
    pub address: Destination,
    pub seats: Number<0, MAX_SEATS>,
    pub name: Option<Name>,
    #[serde(default)]
    pub egress: EgressId,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a table such as { host = \"ping.example.com\", port = 7770 }")]
pub struct Beacon {
    pub host: String,
    pub port: u16,
}

impl Server {
    pub fn name(&self) -> String {
        self.name.as_ref().map_or_else(|| self.address.0.to_string(), |name| name.0.clone())
    }
}

/// Of a location, a server, a match or a namespace. The queue relies on its having no space.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let is_name = (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_name.then_some(Self(text)).ok_or("expected 1 to 128 ASCII letters, digits or marks, and no space")
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Destination(pub SocketAddr);

impl TryFrom<String> for Destination {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let address = text.parse().map(|at: SocketAddr| SocketAddr::new(at.ip().to_canonical(), at.port()));
        let address = address.ok().filter(|&address| is_destination(address));
        address.map(Self).ok_or("expected one host's IP address and a port, such as \"10.0.0.5:7777\"")
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "OneOrMore")]
pub struct RedisUrls(pub Vec<RedisUrl>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a Redis URL, or a list of them")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl TryFrom<OneOrMore> for RedisUrls {
    type Error = &'static str;

    fn try_from(urls: OneOrMore) -> Result<Self, &'static str> {
        let urls = match urls {
            OneOrMore::One(url) => vec![url],
            OneOrMore::More(urls) => urls,
        };
        urls.iter().map(|url| RedisUrl::parse(url)).collect::<Result<_, _>>().map(Self)
    }
}

impl Config {
    /// The paths in the file are relative to its folder.
    pub fn load(path: &Path) -> Result<Self> {
        let mut config = config::load(path, Self::parse)?;
        let Auth { secret_file, public_key_file, jwks_file, report_secret_file, .. } = &mut config.auth;
        let files = [&mut config.key_file, secret_file, public_key_file, jwks_file, report_secret_file];
        for file in files.into_iter().flatten() {
            *file = path.parent().unwrap_or(path).join(&file);
        }
        Ok(config)
    }

    pub fn parse(text: &str) -> Result<Self> {
        check_version(text)?;
        refuse_tables(text, RELAY_TABLES, "the relays'")?;
        let config: Self = read(text)?;
        let require = |holds: bool, span, message| if holds { Ok(()) } else { Err(at(text, span, message)) };
        if let Some(table) = &config.gamelift {
            let remedy = "[gamelift] needs a relaykit-server built with `--features gamelift`";
            require(cfg!(feature = "gamelift"), table.span(), remedy)?;
            require(config.locations.is_empty(), table.span(), "keep either [gamelift] or [[locations]]")?;
            require(!config.tokens.native, table.span(), "GameLift has no native sessions; remove `native`")?;
        }
        let (mut locations, mut names, mut servers) = (HashSet::new(), HashSet::new(), HashSet::new());
        for entry in &config.locations {
            let location = entry.get_ref();
            require(locations.insert(&location.name.0), entry.span(), "an earlier location has this name")?;
            require(locations.len() <= MAX_LOCATIONS, entry.span(), "more than 512 locations")?;
            require((1..=MAX_EDGES).contains(&location.edges.len()), entry.span(), "list 1 to 256 `edges`")?;
            if let Some(entry) = &location.beacon {
                let Beacon { host, port } = entry.get_ref();
                let is_whole = *port != 0 && !host.is_empty() && !host.contains([' ', '/']);
                require(is_whole, entry.span(), "a beacon needs a host's name or IP address, and a port")?;
            }
            let mut edges = HashSet::new();
            for edge in &location.edges {
                require(edges.insert(edge.get_ref().address.0), edge.span(), "this edge is listed twice")?;
            }
            for entry in &location.servers {
                let server = entry.get_ref();
                let is_new = servers.insert((server.egress, server.address.0));
                require(is_new, entry.span(), "an earlier server has this address and egress")?;
                require(names.insert(server.name()), entry.span(), "this server needs a `name` of its own")?;
                require(names.len() <= MAX_SERVERS, entry.span(), "more than 10,000 servers")?;
                let is_hidden = !edges.contains(&server.address.0);
                require(
                    is_hidden,
                    entry.span(),
                    "this server is listed as an edge, where players would see it",
                )?;
            }
        }
        Ok(config)
    }

    /// Puts back the values that only a restart can change, and names those that differed.
    pub fn keep_until_restart(&mut self, running: &Self) -> Vec<&'static str> {
        let differed = [
            keep(&mut self.listen, &running.listen, "listen"),
            keep(&mut self.metrics, &running.metrics, "metrics"),
            keep(&mut self.queue.redis, &running.queue.redis, "queue.redis"),
            keep(&mut self.queue.namespace, &running.queue.namespace, "queue.namespace"),
        ];
        differed.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: &str = include_str!("../../../server/deploy/backend.toml");

    #[test]
    fn the_example_states_the_defaults() {
        let (example, default) = (Config::parse(EXAMPLE).unwrap(), Config::default());
        assert_eq!(
            (example.http, example.queue, example.tokens),
            (default.http, default.queue, default.tokens)
        );
    }

    #[test]
    fn swapped_files_are_told_apart() {
        let relays =
            Config::parse(include_str!("../../../server/deploy/relaykit.toml")).unwrap_err().to_string();
        assert!(
            relays.contains("of the relays' config") && relays.contains("two separate files"),
            "{relays}"
        );
        let backend = relaykit_gateway::config::Config::parse(EXAMPLE).unwrap_err().to_string();
        assert!(backend.contains("of the backend's config"), "{backend}");
    }

    #[test]
    fn a_refusal_names_the_line_and_no_password() {
        let location = "[[locations]]\nname = 'a'\nedges = [{ address = '127.0.0.1:1' }]\nservers = [";
        let server = "{ address = '127.0.0.1:2', seats = 1 }";
        for (text, line, cause) in [
            ("[queue]\nadmit = 5".into(), 3, "unknown field `admit`"),
            ("[queue]\nadmit_per_second = 0".into(), 3, "from 1 to 100000"),
            ("[queue]\nredis = 'http://:hunter2@host'".into(), 3, "Redis URL"),
            ("[queue]\nredis = { url = 'redis://:hunter2@host' }".into(), 3, "Redis URL"),
            ("[auth]\nsecret = 'hunter2'".into(), 3, "unknown field `secret`"),
            #[cfg(not(feature = "gamelift"))]
            ("[gamelift]\nqueue = 'a'".into(), 2, "--features gamelift"),
            ("[[locations]]\nname = 'a b'".into(), 3, "no space"),
            ("[locations]\nname = 'a'".into(), 2, "double brackets, as in `[[locations]]`"),
            ("[[locations]]\n[locations.edges]".into(), 3, "as in `[[locations.edges]]`"),
            ("[[locations]]\nname = 'a'\nedges = []\nservers = []".into(), 2, "1 to 256"),
            (format!("{location}]\n{location}]"), 6, "earlier location"),
            (format!("{location}\n{server},\n{server}]"), 7, "earlier server"),
            (format!("{location}\n{}]", server.replace(":2", ":1")), 6, "listed as an edge"),
            (format!("{location}\n{}]", server.replace("127.0.0.1", "0.0.0.0")), 6, "one host's"),
            (format!("{location}]\nbeacon = {{ host = '', port = 1 }}"), 6, "a beacon needs"),
        ] {
            let message = format!("{:#}", Config::parse(&format!("version = 1\n{text}")).unwrap_err());
            assert!(message.starts_with(&format!("line {line}: ")) && message.contains(cause), "{message}");
            assert!(!message.contains("hunter2"));
        }
    }
}
