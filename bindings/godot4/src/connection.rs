//! A router and a forwarder that open and close together.

use std::net::SocketAddr;
use std::sync::mpsc::{Receiver, sync_channel};

use relaykit::{Details, Forwarder, ForwarderConfig, LogLevel, Result, Router, RouterConfig, now_us};

/// Later ones are left out until the next frame.
const MAX_WARNINGS: usize = 64;

pub struct Connection {
    pub router: Router,
    /// They come on the forwarder's thread, which may not call Godot.
    pub warnings: Receiver<String>,
    player: Option<String>,
    forwarder: Forwarder,
}

impl Connection {
    pub fn open(config: RouterConfig, details: &str, player: Option<String>) -> Result<Self> {
        let (router, (sender, warnings)) = (Router::new(config)?, sync_channel(MAX_WARNINGS));
        router.set_logger(Some(Box::new(move |level, line| {
            if level == LogLevel::Warning {
                _ = sender.try_send(line.to_owned());
            }
        })))?;
        router.update(now_us(), Details::from_json(details.as_bytes(), player.as_deref())?)?;
        let forwarder = Forwarder::start(&router, ForwarderConfig::default())?;
        Ok(Self { router, warnings, player, forwarder })
    }

    pub fn refresh(&self, details: &str) -> Result<()> {
        self.router.update(now_us(), Details::from_json(details.as_bytes(), self.player.as_deref())?)
    }

    pub fn port(&self) -> u16 {
        SocketAddr::from(self.forwarder.local_addr()).port()
    }
}
