//! Finds one player's details in a `GetPlayerConnectionDetails` answer. The expiry is ignored on purpose:
//! players' clocks are often wrong, so refreshes run on a steady timer.

use std::net::{IpAddr, SocketAddr};

use serde_json::Value;

use super::document::{self, field, fold, items, text};
use super::{Addr, Details, Token, addr};
use crate::error::{Result, error, quoted};

pub(super) fn read(answer: &Value, player_id: Option<&str>) -> Result<Details> {
    let player = choose(players(answer)?, player_id.filter(|id| !id.is_empty()))?;
    let endpoints = field(player, "Endpoints").map_or(&[][..], items);
    let details = Details::checked(
        endpoints.iter().enumerate().map(|(index, value)| endpoint(index + 1, value)),
        token(player)?,
    )?;
    match field(player, "SessionKey") {
        Some(Value::String(text)) => details.with_session_key(text),
        Some(_) => Err(error!(InvalidInput, "SessionKey is not a base64 string")),
        None => Ok(details),
    }
}

/// The answer is the API's whole output, its list of players, or one player.
fn players(answer: &Value) -> Result<&[Value]> {
    match field(answer, "PlayerConnectionDetails") {
        Some(list) => Ok(items(list)),
        None if answer.is_array() || field(answer, "Endpoints").is_some() => Ok(items(answer)),
        None => Err(document::missing(answer, "PlayerConnectionDetails or Endpoints")),
    }
}

fn choose<'a>(players: &'a [Value], wanted: Option<&str>) -> Result<&'a Value> {
    let id = |player| field(player, "PlayerId").or_else(|| field(player, "PlayerNumber")).and_then(text);
    match (players, wanted) {
        ([], _) => Err(error!(InvalidInput, "the JSON holds no players")),
        ([only], _) if wanted.is_none() || id(only).is_none() => Ok(only),
        (_, None) => Err(error!(InvalidInput, "the JSON holds {} players: give a player id", players.len())),
        (_, Some(wanted)) => {
            let mut matches = players.iter().filter(|player| id(player).as_deref() == Some(wanted));
            match (matches.next(), matches.next()) {
                (Some(player), None) => Ok(player),
                (None, _) => Err(error!(InvalidInput, "the JSON holds no player {}", quoted(wanted))),
                _ => Err(error!(InvalidInput, "the JSON holds the player {} twice", quoted(wanted))),
            }
        }
    }
}

fn endpoint(number: usize, value: &Value) -> Result<Addr> {
    if let Some(text) = value.as_str() {
        return text.parse();
    }
    let ip = (field(value, "IpAddress").and_then(Value::as_str))
        .ok_or_else(|| error!(InvalidInput, "endpoint {number} has no IpAddress string"))?;
    let ip: IpAddr = (ip.trim().trim_matches(['[', ']']).parse()).map_err(|_| {
        error!(InvalidInput, "endpoint {number}: {} is not an IP address", addr::describe(ip))
    })?;
    let port = (field(value, "Port").and_then(document::port))
        .ok_or_else(|| error!(InvalidInput, "endpoint {number} needs a Port from 1 to 65535"))?;
    Ok(SocketAddr::new(ip, port).into())
}

fn token(player: &Value) -> Result<Token> {
    let token = match field(player, "PlayerGatewayToken") {
        Some(Value::String(text)) => Token::from_base64(text)?,
        Some(_) => return Err(error!(InvalidInput, "PlayerGatewayToken is not a base64 string")),
        None => Token::default(),
    };
    // Taken for direct mode, a misnamed token would have every packet dropped without a word.
    let looks_like_token = |(key, value): &(&String, &Value)| {
        value.as_str().is_some_and(|text| !text.trim().is_empty())
            && fold(key).collect::<String>().ends_with("token")
    };
    match player.as_object().into_iter().flatten().find(looks_like_token) {
        Some((key, _)) if token.is_empty() => Err(error!(
            InvalidInput,
            "the JSON has a token under {}: name it PlayerGatewayToken",
            quoted(key)
        )),
        _ => Ok(token),
    }
}
