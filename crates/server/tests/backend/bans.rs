//! Bans, as an operator makes them and a player meets them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::client::{Answer, Backend, configure, location, signal};
use crate::login::{SECRET, login};
use crate::redis_server::RedisServer;
use crate::site::{Site, wait_until};

pub const MONTH: u64 = 30 * 86_400;
pub const BANNED: (u16, &str) = (403, "banned");

pub fn ban(backend: &Backend, bearer: &str, player: &str, seconds: u64) -> Answer {
    backend.send("POST /v1/bans", bearer, "", &json!({"player": player, "seconds": seconds}).to_string())
}

pub fn write_secret(site: &Site, name: &str, secret: &str) {
    fs::write(site.path(name), secret).unwrap();
    fs::set_permissions(site.path(name), fs::Permissions::from_mode(0o600)).unwrap();
}

fn listed(backend: &Backend, bearer: &str) -> Vec<String> {
    let (mut players, mut query) = (Vec::new(), String::new());
    loop {
        let page = backend.send(&format!("GET /v1/bans{query}"), bearer, "", "").json;
        players.extend(
            page["bans"].as_array().unwrap().iter().map(|ban| ban["player"].as_str().unwrap().into()),
        );
        let Some(next) = page["next"].as_str() else { return players };
        query = format!("?after={next}");
    }
}

#[test]
fn a_ban_needs_the_operators_secret_and_holds_until_it_is_lifted() {
    let (site, operator, report) = (Site::new(""), "operator".repeat(4), "report".repeat(6));
    for (name, secret) in [("login", SECRET), ("ban", &operator), ("report", &report)] {
        write_secret(&site, name, secret);
    }
    let auth = "auth = { secret_file = 'login', report_secret_file = 'report', ban_secret_file = 'ban' }";
    let config = format!("{auth}\n{}", location(1));
    let (backend, id) = (Backend::start(&site, &config), "auth0|a&b é");
    let (cheat, honest) = (login(id), login("honest"));
    let seat = backend.ready(&cheat);
    for stranger in [&report, &honest, SECRET] {
        for route in ["POST /v1/bans", "GET /v1/bans", "DELETE /v1/bans?player=a"] {
            assert_eq!(backend.send(route, stranger, "", "").refusal(), (401, "unauthorized"));
        }
    }

    let long = ban(&backend, &operator, id, MONTH).json;
    assert_eq!(long["until_ms"].as_u64().unwrap() - long["decided_ms"].as_u64().unwrap(), MONTH * 1000);
    assert_eq!(ban(&backend, &operator, id, 300).json, long);
    assert_eq!((backend.play(&cheat).refusal(), backend.refresh(&cheat, &seat).refusal()), (BANNED, BANNED));
    backend.ready(&honest);
    assert_eq!(listed(&backend, &operator), [id]);

    let send = |route, body| backend.send(route, &operator, "", body);
    for (route, body) in [
        ("POST /v1/bans", r#"{"player": "a"}"#),
        ("POST /v1/bans", r#"{"player": "", "seconds": 1}"#),
        ("POST /v1/bans", r#"{"player": "a", "seconds": 0}"#),
        ("POST /v1/bans", r#"{"player": "a", "seconds": 315360001}"#),
        ("DELETE /v1/bans", ""),
        ("GET /v1/bans?after=x", ""),
    ] {
        assert_eq!(send(route, body).refusal(), (400, "bad_request"), "{route} {body}");
    }
    let lift = "DELETE /v1/bans?player=auth0%7Ca%26b%20%C3%A9";
    assert_eq!((send(lift, "").status, send(lift, "").refusal()), (204, (404, "not_banned")));
    assert!(listed(&backend, &operator).is_empty());
    assert_eq!(backend.play(&cheat).json["status"], "waiting");
    assert_eq!(backend.refresh(&cheat, &seat).refusal(), (410, "seat_gone"));

    for shared in ["report", "login", "key"] {
        configure(&site, &config.replace("'ban'", &format!("'{shared}'")));
        backend.reload("failed");
    }
}

#[test]
fn bans_outlast_whatever_redis_loses() {
    let (site, redis) = (Site::new(""), RedisServer::start(&[]));
    let config = format!("queue.redis = '{}'\n{}", redis.url(), location(9));
    let first = Backend::dev(&site, &config);
    let (seat, mut players) = (first.ready("0"), Vec::from_iter((0..300).map(|n| n.to_string())));
    players.iter().for_each(|player| assert_eq!(ban(&first, "any", player, MONTH).status, 200));

    // No backend runs, and every key that has an expiry reaches it.
    drop(first);
    for key in redis.ask::<Vec<String>>("KEYS *") {
        if redis.ask::<i64>(&format!("TTL {key}")) > 0 {
            redis.ask::<()>(&format!("DEL {key}"));
        }
    }
    let backend = Backend::dev(&site, &config);
    assert_eq!((backend.play("0").refusal(), listed(&backend, "any")), (BANNED, players.clone()));

    players.sort();
    for loss in ["DEL relaykit:v1:{default}:matches", "DEL relaykit:v1:{default}:bans", "FLUSHALL"] {
        redis.ask::<()>(loss);
        wait_until("all bans are back", || {
            let mut back = listed(&backend, "any");
            back.sort();
            back == players
        });
        assert_eq!(backend.play("299").refusal(), BANNED, "{loss}");
    }

    signal(&redis.process, Signal::SIGKILL);
    assert_eq!(backend.refresh("0", &seat).refusal(), BANNED);
}
