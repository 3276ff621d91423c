//! What the flags say, and what is read from files again on each reload.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use foldhash::HashMap;
use tracing::warn;

use super::log;
use crate::config::{Config, EgressAddress, is_open_to_all};
use crate::keys::Keys;
use crate::token::EgressId;

pub enum Job {
    Gateway,
    Edge(Vec<EgressAddress>),
    Egress(EgressId),
    Beacon,
}

impl Job {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Edge(_) => "edge",
            Self::Egress(_) => "egress",
            Self::Beacon => "beacon",
        }
    }
}

pub struct Options {
    pub job: Job,
    /// Every job but the beacon's needs one.
    pub key_file: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
    pub listen: Vec<SocketAddr>,
    pub metrics: Option<SocketAddr>,
}

pub(crate) struct Settings {
    pub keys: Option<Keys>,
    pub config: Config,
    pub egresses: HashMap<EgressId, SocketAddr>,
}

impl Settings {
    pub fn load(options: &Options) -> Result<Self> {
        let keys = options.key_file.as_deref().map(Keys::load).transpose()?;
        let config = options.config_file.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let mut egresses = HashMap::default();
        if let Job::Edge(flags) = &options.job {
            for EgressAddress { id, address } in flags.iter().chain(&config.egresses) {
                let address = SocketAddr::new(address.ip().to_canonical(), address.port());
                ensure!(
                    egresses.insert(*id, address).is_none(),
                    "egress {id} is named twice; give each its own id"
                );
            }
            ensure!(
                !egresses.is_empty(),
                "the edge has no egress; pass --egress, or add [[egresses]] to the config"
            );
        }
        Ok(Self { keys, config, egresses })
    }

    /// Logs what is allowed, but hardly meant.
    pub fn warn(&self, options: &Options) {
        options.key_file.as_deref().inspect(|path| warn_if_open_to_all(path, "the key file"));
        if matches!(options.job, Job::Gateway | Job::Egress(_))
            && self.config.sessions.allowed_networks.is_empty()
        {
            warn!(
                "sessions.allowed_networks is empty, so every player is refused; name the game servers' networks"
            );
        }
    }

    pub fn key_ids(&self) -> Box<[u8]> {
        log::list(&self.keys.as_ref().map(Keys::ids).unwrap_or_default())
    }
}

pub(crate) fn warn_if_open_to_all(file: &Path, what: &str) {
    if is_open_to_all(file) {
        warn!(file = %file.display(), "every user of this machine has access to {what}; `chmod 600` it");
    }
}
