//! GameLift's four calls on loopback, in the SDK's protocol: Smithy RPC v2 with CBOR.
//! tests/backend shares this file.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::post;
use ciborium::Value as Cbor;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const SERVER_IP: &str = "127.91.82.73";
pub const ACCESS_KEY: &str = "MOCKACCESSKEY";

pub struct Mock {
    pub url: String,
    service: Arc<Mutex<Service>>,
}

/// What the service has seen, and how it behaves.
#[derive(Default)]
pub struct Service {
    calls: Vec<(String, Value)>,
    placements: HashMap<String, Value>,
    /// The next calls fail with these codes.
    pub errors: VecDeque<&'static str>,
    /// What DescribeGameSessionPlacement says.
    pub status: &'static str,
    pub direct: bool,
    pub endless_pages: bool,
    /// A call that names this player is refused.
    pub unknown_player: Option<&'static str>,
}

impl Mock {
    pub async fn start() -> Self {
        let service = Arc::new(Mutex::new(Service { status: "FULFILLED", ..Service::default() }));
        let routes = Router::new().route("/service/GameLift/operation/{name}", post(serve));
        let routes = TowerToHyperService::new(routes.with_state(service.clone()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), routes.clone()));
            }
        });
        Self { url, service }
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock()
    }

    /// The inputs of the calls with this name.
    pub fn calls(&self, name: &str) -> Vec<Value> {
        self.service()
            .calls
            .iter()
            .filter(|(called, _)| called == name)
            .map(|(_, input)| input.clone())
            .collect()
    }
}

async fn serve(
    State(service): State<Arc<Mutex<Service>>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> impl IntoResponse {
    assert_eq!(headers["smithy-protocol"], "rpc-v2-cbor");
    assert!(headers["authorization"].to_str().unwrap().contains(ACCESS_KEY));
    let (status, output) = match service.lock().answer(&name, ciborium::from_reader(&body[..]).unwrap()) {
        Ok(output) => (StatusCode::OK, output),
        Err(code) => (
            StatusCode::from_u16(if code == "InternalServiceException" { 500 } else { 400 }).unwrap(),
            json!({ "__type": format!("com.amazonaws.gamelift#{code}"), "Message": format!("at {SERVER_IP}") }),
        ),
    };
    let mut bytes = Vec::new();
    ciborium::into_writer(&to_cbor(output), &mut bytes).unwrap();
    (status, [("smithy-protocol", "rpc-v2-cbor"), ("content-type", "application/cbor")], bytes)
}

fn to_cbor(json: Value) -> Cbor {
    const EPOCH_SECONDS: u64 = 1;
    let field = |(key, value): (String, Value)| {
        let value = to_cbor(value);
        let value = if key == "Expiration" { Cbor::Tag(EPOCH_SECONDS, value.into()) } else { value };
        (Cbor::Text(key), value)
    };
    match json {
        Value::Object(fields) => Cbor::Map(fields.into_iter().map(field).collect()),
        Value::Array(items) => Cbor::Array(items.into_iter().map(to_cbor).collect()),
        plain => Cbor::serialized(&plain).unwrap(),
    }
}

type Answer = Result<Value, &'static str>;

impl Service {
    fn answer(&mut self, name: &str, input: Value) -> Answer {
        self.calls.push((name.to_owned(), input.clone()));
        if let Some(code) = self.errors.pop_front() {
            return Err(code);
        }
        let id = input["PlacementId"].as_str().unwrap_or_default().to_owned();
        match name {
            "ListLocations" => Ok(self.page(input["NextToken"].as_str())),
            "StartGameSessionPlacement" if self.placements.contains_key(&id) => {
                Err("InvalidRequestException")
            }
            "StartGameSessionPlacement" => {
                self.placements.insert(id.clone(), input);
                self.describe(&id, "PENDING")
            }
            "DescribeGameSessionPlacement" => self.describe(&id, self.status),
            "GetPlayerConnectionDetails" => self.details(input["PlayerIds"].as_array().unwrap()),
            _ => Err("AccessDeniedException"),
        }
    }

    fn page(&self, token: Option<&str>) -> Value {
        let region = |name: &str| {
            let beacon = json!({ "UDPEndpoint": { "Domain": format!("{name}.invalid"), "Port": 7770 } });
            json!({ "LocationName": name, "PingBeacon": beacon })
        };
        match token {
            _ if self.endless_pages => json!({ "NextToken": self.calls.len().to_string() }),
            None => json!({ "Locations": [region("us-east-1"), region("us-west-2")], "NextToken": "empty" }),
            Some("empty") => json!({ "Locations": [], "NextToken": "last" }),
            Some(_) => json!({ "Locations": [region("eu-west-1"), { "LocationName": "custom-office" }] }),
        }
    }

    /// It names a session and its address whatever the status, as GameLift may.
    fn describe(&self, id: &str, status: &str) -> Answer {
        let players = self.placements.get(id).ok_or("NotFoundException")?["DesiredPlayerSessions"].as_array();
        let placed = players.unwrap().iter().map(|player| {
            let id = player["PlayerId"].as_str().unwrap();
            json!({ "PlayerId": id, "PlayerSessionId": format!("psess-{id}") })
        });
        Ok(json!({ "GameSessionPlacement": {
            "PlacementId": id,
            "Status": status,
            "GameSessionId": format!("arn:aws:gamelift:us-west-2::gamesession/fleet-1/{id}"),
            "GameSessionRegion": "eu-west-1",
            "IpAddress": SERVER_IP,
            "Port": 7777,
            "PlacedPlayerSessions": placed.collect::<Vec<_>>(),
            "PlayerGatewayStatus": if self.direct { "DISABLED" } else { "ENABLED" },
        }}))
    }

    /// In reverse order, since GameLift promises none.
    fn details(&self, players: &[Value]) -> Answer {
        if players.len() > 25 || players.iter().any(|player| player.as_str() == self.unknown_player) {
            return Err("InvalidRequestException");
        }
        let at = |ip: &str, port: u16| json!({ "IpAddress": ip, "Port": port });
        let details = players.iter().rev().map(|player| match self.direct {
            true => {
                json!({ "PlayerId": player, "Endpoints": [at(SERVER_IP, 7777)], "PlayerGatewayToken": "" })
            }
            false => json!({
                "PlayerId": player,
                "Endpoints": [at("127.0.0.1", 7001), at("127.0.0.2", 7002)],
                "PlayerGatewayToken": token_of(player.as_str().unwrap()),
                "Expiration": 1_900_000_000.5,
            }),
        });
        Ok(json!({ "PlayerConnectionDetails": details.collect::<Vec<_>>() }))
    }
}

pub fn token_of(player: &str) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("token of {player}"))
}
