//! Agones's allocator service, as its allocation.proto describes it. A field that is not there is refused.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::site::Site;
use crate::web_server::WebServer;

type Labels = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AllocationRequest {
    namespace: String,
    game_server_selectors: Vec<GameServerSelector>,
    metadata: MetaPatch,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct GameServerSelector {
    match_labels: Labels,
    #[serde(default)]
    game_server_state: State,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MetaPatch {
    labels: Labels,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum State {
    #[default]
    Ready,
    Allocated,
}

struct GameServer {
    address: SocketAddr,
    labels: Labels,
    state: State,
}

pub struct Allocator {
    pub web: WebServer,
    servers: Arc<Mutex<Vec<GameServer>>>,
    /// How many of the next calls lose a race with another of its replicas.
    pub contended: Arc<AtomicU32>,
}

impl Allocator {
    pub fn start(site: &Site) -> Self {
        let servers = Arc::new(Mutex::new(Vec::new()));
        let (shared, contended) = (Arc::clone(&servers), Arc::new(AtomicU32::new(0)));
        let races = Arc::clone(&contended);
        let web = WebServer::start(site, true, move |path, body| {
            let (status, answer) = match (path, serde_json::from_slice(body)) {
                _ if races.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() => {
                    (500, json!({ "code": 2, "message": "could not update the selected GameServer" }))
                }
                ("/gameserverallocation", Ok(request)) => allocate(&mut shared.lock(), request),
                ("/gameserverallocation", Err(error)) => {
                    (400, json!({ "code": 3, "message": error.to_string() }))
                }
                _ => (404, json!({ "code": 5, "message": "Not Found" })),
            };
            (status, answer.to_string())
        });
        Self { web, servers, contended }
    }

    pub fn add(&self, fleet: &str, address: SocketAddr) {
        let labels = [("agones.dev/fleet".into(), fleet.into())].into();
        self.servers.lock().push(GameServer { address, labels, state: State::Ready });
    }

    /// As when each server calls `Ready` again. Its labels stay.
    pub fn reuse(&self) {
        self.servers.lock().iter_mut().for_each(|server| server.state = State::Ready);
    }

    /// This label of each server that has it.
    pub fn labelled(&self, label: &str) -> Vec<String> {
        self.servers.lock().iter().filter_map(|server| server.labels.get(label).cloned()).collect()
    }
}

fn allocate(servers: &mut [GameServer], request: AllocationRequest) -> (u16, Value) {
    // Kubernetes's rule for a label's value.
    let is_label =
        |text: &String| text.len() <= 63 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if !request.metadata.labels.values().all(is_label) {
        return (400, json!({ "code": 3, "message": "invalid label" }));
    }
    let fits = |selector: &GameServerSelector, server: &GameServer| {
        let has = |(key, value)| server.labels.get(key) == Some(value);
        request.namespace == "games"
            && server.state == selector.game_server_state
            && selector.match_labels.iter().all(has)
    };
    let mut found =
        request.game_server_selectors.iter().map(|it| servers.iter().position(|server| fits(it, server)));
    let Some(index) = found.find_map(|index| index) else {
        return (429, json!({ "code": 8, "message": "no GameServer is available" }));
    };
    let server = &mut servers[index];
    server.state = State::Allocated;
    server.labels.extend(request.metadata.labels);
    let answer = json!({
        "gameServerName": format!("server-{index}"),
        "ports": [{ "name": "admin", "port": 1 }, { "name": "game", "port": server.address.port() }],
        "address": "127.0.0.200",
        "addresses": [
            { "type": "ExternalIP", "address": "127.0.0.200" },
            { "type": "Hostname", "address": "node-1" },
            { "type": "InternalIP", "address": server.address.ip() },
        ],
        "nodeName": "node-1",
        "source": "local",
        "metadata": { "labels": server.labels },
    });
    (200, answer)
}
