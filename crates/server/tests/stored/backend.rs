//! The backend's config, its tickets and its queue.

use std::fs;
use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use relaykit_backend::queue::{Queue, Redis, RedisUrl, Rules, Standing, Store};
use serde_json::{Value, json};

use crate::client::{Answer, Backend};
use crate::redis_server::RedisServer;
use crate::site::Site;
use crate::{files, sets, text};

fn refresh(backend: &Backend, player: &str, ticket: &str) -> Answer {
    backend.send("GET /v1/connection", player, &format!("Relaykit-Ticket: {ticket}\r\n"), "")
}

#[test]
fn a_config_is_accepted_and_its_settings_hold() {
    for site in sets("backend-config") {
        for config in files(&site, ".toml") {
            site.run(
                format!("backend --check --key-file key --listen 127.0.0.1:0 --config {config}").split(' '),
            );
        }
        let backend = Backend(site.start_with("backend", "edited.toml"));
        let logins = text(&site, "logins.txt");
        let [ann, ben, cat] = Vec::from_iter(logins.lines())[..] else { panic!("three logins") };
        assert_eq!(backend.play("ann").status, 401);
        let locations = backend.send("GET /v1/locations", ann, "", "").json.to_string();
        assert!(locations.contains("frankfurt") && locations.contains("7770"), "{locations}");

        let seat = backend.ready(ann);
        let claims = seat.claims(&site);
        assert_eq!((claims.server.port(), claims.egress, seat.endpoints().len()), (7777, 3, 2));
        assert!(seat.details().get("SessionKey").is_none());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        assert!((800.0..=901.0).contains(&(seat.details()["Expiration"].as_f64().unwrap() - now)));

        assert_eq!(backend.play(ben).json["status"], "waiting");
        assert_eq!(backend.play(cat).status, 503);
        let report = r#"{"server": "fra-1", "ended_match": "1"}"#;
        assert_eq!(backend.send("POST /v1/report", &text(&site, "report.secret"), "", report).status, 204);
        backend.ready(ben);
    }
}

#[test]
fn a_ticket_gives_its_player_the_same_seat() {
    for site in sets("ticket") {
        let (backend, ticket) =
            (Backend(site.start_with("backend --dev", "backend.toml")), text(&site, "ticket"));
        assert_eq!(refresh(&backend, "ben", &ticket).status, 403);
        let seat = refresh(&backend, "ann", &ticket);
        assert_eq!((&seat.json["location"], seat.claims(&site).server.port()), (&json!("west"), 7772));
        assert_eq!(backend.refresh("ann", &seat).claims(&site).server.port(), 7772);
    }
}

#[test]
fn a_queue_in_redis_keeps_every_seat_and_place() {
    for site in sets("redis") {
        let redis = RedisServer::start(&[]);
        let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
        for line in text(&site, "commands.jsonl").lines() {
            let words: Vec<String> = serde_json::from_str(line).unwrap();
            redis::Cmd::new().arg(words).exec(&mut connection).unwrap();
        }
        let has_ban = text(&site, "commands.jsonl").contains("mallory");
        if has_ban {
            assert_eq!(when_stored(&redis, "mallory"), Standing::Banned);
        }
        let backend =
            Backend(site.start_with(&format!("backend --dev --redis {}", redis.url()), "backend.toml"));
        assert_queue_is_whole(&site, &backend, has_ban);
    }
}

#[test]
fn a_queue_in_a_file_keeps_every_seat_place_and_ban() {
    for site in sets("queue") {
        // An IP address of its own, so that no other test takes the port.
        let address = TcpListener::bind("127.93.0.1:0").unwrap().local_addr().unwrap();
        fs::create_dir(site.path("state")).unwrap();
        let file = site.path(&format!("state/{}-{}.queue", address.ip(), address.port()));
        fs::rename(site.path("queue"), file).unwrap();
        let backend = Backend(site.start_with(&format!("backend --dev --listen {address}"), "backend.toml"));
        assert_queue_is_whole(&site, &backend, true);
        assert_eq!(backend.play("mallory").refusal(), (403, "banned"));
    }
}

/// Redis can't run ahead of time as the backend does, so a ban that it stored has ended by now.
#[tokio::main(flavor = "current_thread")]
async fn when_stored(redis: &RedisServer, player: &str) -> Standing {
    let state: Value = serde_json::from_str(&redis.ask::<String>("GET relaykit:v1:{default}:state")).unwrap();
    let then = Duration::from_millis(state["seen"].as_u64().unwrap());
    let redis = Redis::new(vec![RedisUrl::parse(&redis.url()).unwrap()], Vec::new(), "default");
    let queue = Queue::new(Store::Redis(redis.on_callers_time().into()));
    let rules = Rules { admit_per_second: 1, cpu_ceiling_permille: 650, ..Rules::default() };
    queue.tick(then, &rules, 0, 0).await.unwrap();
    queue.poll(then, &rules, player, &[]).await.unwrap()
}

/// The sets that have a ban have an attachment too.
fn assert_queue_is_whole(site: &Site, backend: &Backend, has_ban: bool) {
    // In another order than they came, so that a queue which was lost gives other answers.
    assert_eq!(backend.play("dan").json["position"], 2);
    assert_eq!(backend.play("cat").json["position"], 1);
    assert_eq!(backend.play("ann").claims(site).server.port(), 7772);
    assert_eq!(backend.play("ben").claims(site).server.port(), 7771);
    assert_eq!(refresh(backend, "eve", &text(site, "void-ticket")).status, 410);
    if has_ban {
        assert_eq!(backend.play("ben").json["attachment"], "for Ben");
    }

    backend.send("DELETE /v1/play", "ann", "", "");
    assert_eq!(backend.ready("cat").claims(site).server.port(), 7772);
}
