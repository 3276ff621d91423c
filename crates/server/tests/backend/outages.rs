//! The program through Redis's failovers and losses, and with a clock that differs from Redis's.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::client::{Backend, configure, location, signal};
use crate::redis_server::RedisServer;
use crate::site::{Site, wait_until};

fn log(site: &Site) -> String {
    fs::read_to_string(site.path("backend.log")).unwrap()
}

#[test]
fn lost_data_overfills_no_match_and_revives_none() {
    let (site, redis) = (Site::new(""), RedisServer::start(&[]));
    let backend = Backend::dev(&site, &format!("queue.redis = '{}'\n{}", redis.url(), location(20)));
    let ended = backend.ready("earlier");
    let end =
        || backend.send("POST /v1/report", "any", "", r#"{"server": "one", "ended_match": "1"}"#).status;
    wait_until("a tick has seen the player", || backend.metric("seated_players") == 1);
    assert_eq!(end(), 204);
    let seats = Vec::from_iter((0..20).map(|player| backend.ready(&player.to_string())));

    redis.ask::<()>("FLUSHALL");
    wait_until("it has noticed", || backend.metric("queue_losses_total") == 1 && end() == 204);
    for player in 20..40 {
        assert_eq!(backend.play(&player.to_string()).json["status"], "waiting");
    }
    assert_eq!(backend.refresh("earlier", &ended).refusal(), (410, "seat_gone"));
    for (player, seat) in seats.iter().enumerate() {
        assert_eq!(backend.refresh(&player.to_string(), seat).status, 200);
    }
    assert_eq!(end(), 204);
    wait_until("all are back", || {
        (backend.metric("seated_players"), backend.metric("waiting_players")) == (20, 20)
    });
    site.await_log("backend", |log| log.contains("Redis has lost the queue"));
}

#[test]
fn a_wrong_clock_costs_nobody_a_seat() {
    let library = Command::new("faketime").args(["now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    let library = String::from_utf8(library).unwrap();
    for (offset, logged) in [("+10m", ":600"), ("-10m", ":-599")] {
        let (site, redis) = (Site::new(""), RedisServer::start(&[]));
        let right = Backend::dev(&site, &format!("queue.redis = '{}'\n{}", redis.url(), location(1)));
        let environment =
            [("LD_PRELOAD", library.trim()), ("FAKETIME", offset), ("DONT_FAKE_MONOTONIC", "1")];
        fs::remove_file(site.path("backend.log")).unwrap();
        let wrong = Backend(site.start_with_environment("backend --dev", "backend.toml", &environment));
        let answer = wrong.refresh("alice", &right.ready("alice"));
        assert_eq!((answer.status, right.refresh("alice", &answer).status), (200, 200));
        site.await_log("backend", |log| {
            log.replace("-600", "-599").contains(&format!("\"ahead_seconds\"{logged}"))
        });
    }
}

#[test]
fn everyone_keeps_place_and_seat_when_sentinels_replace_the_master() {
    let site = Site::new("");
    let user = "--user backend on >hunter2 ~* +@all -@dangerous";
    let start = |more: &str| {
        let flags =
            format!("--requirepass hunter2 --masterauth hunter2 --repl-diskless-sync-delay 0 {user}{more}");
        RedisServer::start(&Vec::from_iter(flags.split(' ')))
    };
    let first = start("");
    let replicas = [(); 2].map(|()| start(&format!(" --replicaof 127.0.0.1 {}", first.port)));
    let ask = |port: u16, command: &str| -> redis::RedisResult<String> {
        let mut connection =
            redis::Client::open(format!("redis://:hunter2@127.0.0.1:{port}"))?.get_connection()?;
        redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query(&mut connection)
    };
    let online = |port| ask(port, "INFO replication").unwrap().matches("state=online").count();
    wait_until("the replicas follow", || online(first.port) == 2);
    let sentinels = [(); 3].map(|()| RedisServer::sentinel(first.port, "hunter2"));
    let is_aware =
        |sentinel: &RedisServer| sentinel.ask::<String>("INFO sentinel").contains("slaves=2,sentinels=3");
    wait_until("the Sentinels know all", || sentinels.iter().all(is_aware));
    let master = || sentinels[2].ask::<(String, u16)>("SENTINEL get-master-addr-by-name Games").1;

    let urls = Vec::from_iter(sentinels.iter().map(RedisServer::url));
    let queue = format!(
        "[queue]\nredis = 'redis://backend:hunter2@Games'\nsentinels = {urls:?}\npatience_seconds = 600"
    );
    let backend = Backend::dev(&site, &format!("{queue}\n{}", location(1)));
    let alice = backend.ready("alice");
    let mut line = Vec::new();
    let mut fail_over = |newcomer: &'static str, fault: &dyn Fn()| {
        let before = master();
        line.push(newcomer);
        assert_eq!(backend.play(newcomer).json["position"], line.len());
        // Replication is asynchronous, so a write of the last moment may be lost.
        let has = |replica: &RedisServer| {
            ask(replica.port, &format!("HGET relaykit:v1:{{default}}:players {newcomer}")).is_ok()
        };
        wait_until("the replicas have it", || replicas.iter().all(has));
        fault();
        wait_until("there is a new master", || master() != before);
        let promoted = std::time::Instant::now();
        let is_used = || ask(master(), "CLIENT LIST").unwrap().contains("cmd=eval");
        wait_until("the backend uses it", || is_used() && backend.play(newcomer).status == 200);
        println!("play works {:.1?} after the promotion", promoted.elapsed());
        for (index, player) in line.iter().enumerate().rev() {
            assert_eq!(backend.play(player).json["position"], index + 1);
        }
        assert_eq!((backend.play("alice").status, backend.refresh("alice", &alice).status), (200, 200));
    };
    // The master's machine hangs, with the first Sentinel on it.
    fail_over("bob", &|| {
        [&first, &sentinels[0]].into_iter().for_each(|it| signal(&it.process, Signal::SIGSTOP))
    });
    // An operator replaces a master that still runs.
    fail_over("carol", &|| {
        let command = redis::cmd("SENTINEL").arg("failover").arg("Games").clone();
        let mut sentinel = redis::Client::open(sentinels[2].url()).unwrap();
        wait_until("the Sentinel agrees", || command.exec(&mut sentinel).is_ok());
    });
    assert_eq!(backend.metric("queue_losses_total"), 0);
    assert!(!log(&site).contains("hunter2"));

    configure(&site, &format!("queue.sentinels = {urls:?}\n{}", location(1)));
    backend.reload("failed");
}
