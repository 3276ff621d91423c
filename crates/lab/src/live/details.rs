//! Connection details, as `GetPlayerConnectionDetails` gives them.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::host::Host;

pub(super) fn to_json(host: &Host) -> String {
    let endpoints: Vec<Value> = host
        .endpoints()
        .iter()
        .map(|address| json!({"IpAddress": address.ip(), "Port": address.port()}))
        .collect();
    let started = host.started_at.duration_since(UNIX_EPOCH).unwrap_or_default();
    let players = (0..host.network.config().players).map(|player| {
        let mut details = json!({"PlayerId": format!("player-{}", player + 1), "Endpoints": endpoints});
        if let Some(grant) = host.network.grant(player) {
            let expires = started + Duration::from_micros(grant.expires_us);
            details["PlayerGatewayToken"] = BASE64_STANDARD.encode(&grant.token).into();
            if let Some(key) = grant.session_key_base64() {
                details["SessionKey"] = key.into();
            }
            details["Expiration"] = (expires.as_millis() as f64 / 1e3).into();
        }
        details
    });
    json!({
        "GameSessionId": "arn:aws:gamelift:local::gamesession/relaykit-lab/match-1",
        "PlayerConnectionDetails": players.collect::<Value>(),
    })
    .to_string()
}
