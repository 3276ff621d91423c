//! Which edges are healthy, by their /readyz. Each backend checks for itself.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::{info, warn};

const TIMEOUT: Duration = Duration::from_secs(1);
/// One lost check moves nobody.
const DOWN_AFTER: u8 = 2;

/// Failed checks in a row, by health address. It outlives reloads.
#[derive(Default)]
pub struct EdgeHealth(RwLock<HashMap<SocketAddr, u8>>);

impl EdgeHealth {
    pub fn is_down(&self, health: SocketAddr) -> bool {
        self.0.read().get(&health) == Some(&DOWN_AFTER)
    }

    /// Checks them all at once, and returns how many are down.
    pub async fn check(&self, addresses: HashSet<SocketAddr>) -> usize {
        let check = |address| async move {
            (address, matches!(timeout(TIMEOUT, is_ready(address)).await, Ok(Ok(true))))
        };
        self.note(addresses.into_iter().map(check).collect::<JoinSet<_>>().join_all().await)
    }

    pub(super) fn note(&self, checks: Vec<(SocketAddr, bool)>) -> usize {
        let mut failures = HashMap::new();
        for (health, is_ready) in checks {
            let before = self.0.read().get(&health).copied().unwrap_or(0);
            let after = if is_ready { 0 } else { (before + 1).min(DOWN_AFTER) };
            match (before == DOWN_AFTER, after == DOWN_AFTER) {
                (false, true) => warn!(%health, "an edge is down"),
                (true, false) => info!(%health, "an edge is back"),
                _ => {}
            }
            failures.insert(health, after);
        }
        let down = failures.values().filter(|&&count| count == DOWN_AFTER).count();
        *self.0.write() = failures;
        down
    }
}

async fn is_ready(address: SocketAddr) -> io::Result<bool> {
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(format!("GET /readyz HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).await?;
    let mut bytes = Vec::new();
    stream.take(4096).read_to_end(&mut bytes).await?;
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    Ok(response.parse(&bytes).is_ok() && response.code == Some(200))
}
