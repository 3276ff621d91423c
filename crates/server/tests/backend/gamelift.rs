//! The program on a mock of GameLift, which puts the game server's address into every placement and every error.

#[path = "../../../backend/src/provider/gamelift/tests/mock.rs"]
mod mock;

use std::fs;
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Runtime;

use crate::client::{Answer, Backend, SERVER_IP, configure};
use crate::redis_server::RedisServer;
use crate::site::{Site, wait_until};
use mock::Mock;

struct Rig {
    backend: Backend,
    mock: Mock,
    site: Site,
    _runtime: Runtime,
}

fn start(settings: &str) -> Rig {
    assert_eq!(mock::SERVER_IP, SERVER_IP.to_string(), "it is what every answer is searched for");
    let (runtime, site) = (Runtime::new().unwrap(), Site::new(""));
    let mock = runtime.block_on(Mock::start());
    let table = "[gamelift]\nregion = 'us-west-2'\nqueue = 'relayed'\nlocations = ['eu-west-1']";
    configure(&site, &format!("{table}\nendpoint = '{}'\n{settings}", mock.url));
    Rig { backend: start_backend(&site), mock, site, _runtime: runtime }
}

fn start_backend(site: &Site) -> Backend {
    Backend(site.start_with_environment("backend --dev", "backend.toml", &mock::ENVIRONMENT))
}

/// Polls until the player is ready or has failed.
fn outcome(backend: &Backend, player: &str) -> Answer {
    let mut answer = None;
    wait_until("the placement has ended", || {
        matches!(answer.insert(backend.play(player)).json["status"].as_str(), Some("ready" | "failed"))
    });
    answer.unwrap()
}

#[test]
fn players_admitted_together_share_a_match() {
    let Rig { backend, mock, site, .. } = &start("players_per_match = 3\ngather_seconds = 60");
    for _ in 0..2 {
        let locations = backend.send("GET /v1/locations", "ada", "", "").json;
        assert_eq!(locations["Locations"][0]["PingBeacon"]["UDPEndpoint"]["Domain"], "eu-west-1.invalid");
    }
    assert_eq!(mock.calls("ListLocations").len(), 3, "three pages, once");

    mock.service().status = "PENDING";
    mock.service().errors = ["ThrottlingException"; 4].into();
    let players = ["ada", "bo", "cy"];
    for player in players {
        backend.send("POST /v1/play", player, "", r#"{"latencies": {"eu-west-1": 20, "the-moon": 1}}"#);
    }
    wait_until("it polls", || !mock.calls("DescribeGameSessionPlacement").is_empty());
    assert_eq!(backend.play("ada").json["status"], "placing");
    let starts = mock.calls("StartGameSessionPlacement");
    assert!(starts.len() == 5 && starts.iter().all(|start| start["PlacementId"] == starts[0]["PlacementId"]));
    assert_eq!(starts[4]["PlayerLatencies"].as_array().unwrap().len(), 3);

    mock.service().status = "FULFILLED";
    for player in players {
        let ready = outcome(backend, player);
        assert_eq!(ready.json["location"], "eu-west-1");
        for answer in [&backend.refresh(player, &ready), &ready] {
            assert_eq!(answer.json["PlayerSessionId"], format!("psess-{player}"));
            assert_eq!(answer.details()["PlayerGatewayToken"], mock::token_of(player));
        }
    }
    let log = fs::read_to_string(site.path("backend.log")).unwrap();
    assert!(log.contains("ThrottlingException"), "{log}");
    assert!(!log.contains("the secret key") && !log.contains(&mock::token_of("ada")));
}

#[test]
fn each_failure_reaches_the_player_without_the_servers_address() {
    let Rig { backend, mock, .. } = &start("players_per_match = 1");
    for (status, reason) in
        [("CANCELLED", "cancelled"), ("TIMED_OUT", "timed_out"), ("FAILED", "placement_failed")]
    {
        mock.service().status = status;
        assert_eq!(outcome(backend, "ada").json["reason"], reason);
    }
    mock.service().status = "FULFILLED";
    mock.service().unknown_player = Some("bo");
    assert_eq!(outcome(backend, "bo").json["reason"], "match_ended");

    mock.service().direct = true;
    assert_eq!(outcome(backend, "cy").json["reason"], "placement_failed");

    mock.service().errors = ["UnauthorizedException"].into();
    assert_eq!(backend.send("GET /v1/locations", "ada", "", "").refusal(), (503, "unavailable"));
}

#[test]
fn a_refresh_outlasts_an_outage_and_ends_with_the_match() {
    let Rig { backend, mock, .. } = &start("players_per_match = 1");
    let ready = outcome(backend, "ada");
    for (error, status) in [(Some("UnauthorizedException"), 503), (None, 200)] {
        mock.service().errors = error.into_iter().collect();
        wait_until("the refresh follows GameLift", || backend.refresh("ada", &ready).status == status);
    }
    mock.service().errors = ["InvalidGameSessionStatusException"].into();
    wait_until("the seat is gone", || backend.refresh("ada", &ready).status == 410);
}

#[test]
fn direct_mode_is_asked_for() {
    let Rig { backend, mock, .. } = &start("players_per_match = 1\nallow_direct = true");
    mock.service().direct = true;
    // Not through `Answer`, which fails on the server's address.
    let mut body = Value::Null;
    wait_until("the player is ready", || {
        let mut stream = backend.connect();
        std::io::Write::write_all(
            &mut stream,
            b"POST /v1/play HTTP/1.0\r\nAuthorization: Bearer ada\r\n\r\n",
        )
        .unwrap();
        let text = std::io::read_to_string(stream).unwrap();
        body = serde_json::from_str(text.split_once("\r\n\r\n").unwrap().1).unwrap();
        body["status"] == "ready"
    });
    let details = &body["PlayerConnectionDetails"][0];
    assert_eq!(details["Endpoints"][0]["IpAddress"], mock::SERVER_IP);
    assert_eq!(details["PlayerGatewayToken"], Value::Null);
}

#[test]
fn a_player_who_dropped_or_was_late_gets_back_in_even_in_another_region() {
    let Rig { backend, mock, site, .. } = &start("players_per_match = 1");
    mock.service().fleet_region = "eu-central-1";
    let id = |answer: &Answer| answer.json["PlayerSessionId"].as_str().unwrap().to_owned();
    let first = id(&outcome(backend, "ada"));
    assert!(mock.calls("DescribePlayerSessions").is_empty());
    assert_eq!(id(&backend.play("ada")), first, "it is still reserved");

    mock.service().skipped = Duration::from_secs(60);
    assert!(!mock.service().set_player_session(&first, "ACTIVE"));
    let second = id(&backend.play("ada"));
    assert!(mock.service().set_player_session(&second, "ACTIVE"));
    assert_eq!(id(&backend.play("ada")), second, "it is in use");

    mock.service().set_player_session(&second, "COMPLETED");
    mock.service().errors = ["UnauthorizedException"].into();
    assert_eq!(id(&backend.play("ada")), second, "a role without the rights gets the same player session");
    site.await_log("backend", |log| log.contains("DescribePlayerSessions"));
    let third = backend.play("ada");
    assert!(mock.service().set_player_session(&id(&backend.refresh("ada", &third)), "ACTIVE"));
    assert_eq!(
        (mock.calls("CreatePlayerSession").len(), mock.calls("StartGameSessionPlacement").len()),
        (2, 1)
    );

    mock.service().errors = ["NotFoundException", "InvalidGameSessionStatusException"].into();
    assert_eq!(backend.play("ada").json["reason"], "match_ended");
}

#[test]
fn a_placement_that_nobody_waits_for_is_stopped() {
    let Rig { backend, mock, .. } = &start("players_per_match = 2\ngather_seconds = 60");
    mock.service().status = "PENDING";
    ["bo", "cy"].into_iter().for_each(|player| _ = backend.play(player));
    let polls = || mock.calls("DescribeGameSessionPlacement");
    wait_until("it polls", || polls().len() >= 2);
    let id = polls()[0]["PlacementId"].as_str().unwrap().to_owned();
    for (player, status) in [("bo", "PENDING"), ("cy", "CANCELLED")] {
        backend.send("DELETE /v1/play", player, "", "");
        wait_until("its status follows", || mock.service().status_of(&id) == Ok(status));
    }
    assert_eq!(mock.calls("StopGameSessionPlacement").len(), 1);
}

#[test]
fn backends_together_stay_under_the_quotas() {
    let redis = RedisServer::start(&[]);
    let queue =
        format!("[queue]\nadmit_per_second = 1000\npatience_seconds = 600\nredis = '{}'", redis.url());
    let Rig { backend, mock, site, .. } = &start(&format!("players_per_match = 1\n{queue}"));
    let others = [(); 2].map(|()| start_backend(site));
    let players = Vec::from_iter((0..300).map(|player| player.to_string()));
    players.iter().for_each(|player| _ = backend.play(player));
    for (index, player) in players.iter().enumerate() {
        assert_eq!(outcome(&others[index % 2], player).json["status"], "ready");
    }
    assert_eq!((mock.calls("StartGameSessionPlacement").len(), { mock.service().throttled }), (300, 0));
}
