//! The queue that several backends share: one script a step, on one Redis or a cluster.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, ErrorKind, RedisResult, ServerErrorKind};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::{CONSTANTS, Rules, Tick};
use crate::config::RedisUrl;

const TIMEOUT: Duration = Duration::from_secs(2);
const VERSION: u32 = 1;
/// In the order in which common.lua names them.
const KEYS: &str =
    "state players line deadlines revoked matches members open placements loads load_deadlines";

pub struct Script {
    source: String,
    hash: String,
}

impl Script {
    fn new(step: &str) -> Self {
        let constants: String =
            CONSTANTS.iter().map(|(name, value)| format!("local {name} = {value} ")).collect();
        let source =
            format!("{constants}{}return finish(function()\n{step}end)", include_str!("lua/common.lua"));
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }
}

pub static KEEP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/keep.lua")));
pub static LEAVE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/leave.lua")));
pub static LIST: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/list.lua")));
pub static POLL: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/poll.lua")));
pub static REPORT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/report.lua")));
pub static SETTLE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/settle.lua")));
static TICK: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/tick.lua")));

pub struct Redis {
    urls: Vec<RedisUrl>,
    keys: Vec<String>,
    /// None after a tick has failed, so that players' requests fail at once and none of them reconnects.
    connection: Mutex<Option<Connection>>,
    callers_time: bool,
}

impl Redis {
    /// The first of `urls` that answers is used. If it is a node of a cluster, so are the cluster's other nodes.
    pub fn new(urls: Vec<RedisUrl>, namespace: &str) -> Self {
        // For rediss://. It fails only if a provider is installed already.
        #[allow(deprecated, reason = "the other provider needs a second library of ciphers")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // The braces put all keys in one hash slot.
        let keys = KEYS.split(' ').map(|key| format!("relaykit:v{VERSION}:{{{namespace}}}:{key}")).collect();
        Self { urls, keys, connection: Mutex::default(), callers_time: false }
    }

    /// Ignores Redis's clock, so that tests can run in virtual time.
    pub fn on_callers_time(self) -> Self {
        Self { callers_time: true, ..self }
    }

    pub(super) async fn tick(&self, now: Duration, rules: &Rules, step: Value) -> Result<Tick> {
        if self.connection.lock().is_none() {
            let connection = self.connect().await.context("cannot connect to Redis")?;
            *self.connection.lock() = Some(connection);
        }
        self.run(&TICK, now, rules, step).await.inspect_err(|_| *self.connection.lock() = None)
    }

    pub(super) async fn run<T: DeserializeOwned>(
        &self,
        script: &Script,
        now: Duration,
        rules: &Rules,
        step: Value,
    ) -> Result<T> {
        let mut connection = self.connection.lock().clone().context("Redis is down")?;
        let (rules, step) = (serde_json::to_string(rules)?, step.to_string());
        let command = |verb, script| {
            let mut command = redis::cmd(verb);
            command.arg(script).arg(self.keys.len()).arg(&self.keys).arg(&rules).arg(&step);
            command.arg(self.callers_time.then_some(now.as_millis() as u64));
            command
        };
        let answer = async {
            match connection.query(command("EVALSHA", &script.hash)).await {
                // SCRIPT LOAD would need every node of a cluster to be up.
                Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                    connection.query(command("EVAL", &script.source)).await
                }
                answer => answer,
            }
        };
        let answer = timeout(TIMEOUT, answer).await.context("Redis did not answer in time")??;
        Ok(serde_json::from_str(&answer)?)
    }

    async fn connect(&self) -> Result<Connection> {
        let mut cause = anyhow!("it has no URL");
        for RedisUrl(url) in &self.urls {
            match timeout(TIMEOUT, Connection::open(url)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(error)) => cause = error.into(),
                Err(_) => cause = anyhow!("it did not answer in time"),
            }
        }
        Err(cause)
    }
}

#[derive(Clone)]
enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    async fn open(url: &str) -> RedisResult<Self> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut node =
            Self::Single(Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await?);
        if !node.query(redis::cmd("INFO").arg("cluster").clone()).await?.contains("cluster_enabled:1") {
            return Ok(node);
        }
        let cluster = ClusterClient::builder([url]).retries(3).response_timeout(TIMEOUT).build()?;
        cluster.get_async_connection().await.map(Self::Cluster)
    }

    async fn query(&mut self, command: Cmd) -> RedisResult<String> {
        match self {
            Self::Single(connection) => command.query_async(connection).await,
            Self::Cluster(connection) => command.query_async(connection).await,
        }
    }
}
