//! Which location a player gets: stories for every store, and the program.

use relaykit_backend::queue::{Closed, Standing};

use crate::client::{Backend, location};
use crate::queue::Lobby;
use crate::site::{Site, wait_until};

impl Lobby {
    /// The server, or the position.
    async fn ask(&mut self, player: &str, pings: &[(&str, u32)]) -> Result<String, u64> {
        let pings = Vec::from_iter(pings.iter().map(|&(location, ms)| (location.to_owned(), ms)));
        self.backends.rotate_left(1);
        match self.backends[0].poll(self.now, &self.rules, player, &pings).await.unwrap() {
            Standing::Ready(seat) => Ok(seat.match_id),
            Standing::Waiting { position, .. } => Err(position),
            other => panic!("{player} is {other:?}"),
        }
    }
}

/// Here and below, `near` has one seat in x, and `far` has many in y.
pub async fn the_ceiling_widens_but_never_to_what_is_out_of_reach(mut lobby: Lobby) {
    lobby.seat("first", &["x"]).await;
    let waits = [(50, 0), (60, 1000), (310, 26_000), (60_000, 30_000)];
    for waited in (0..=40_000).step_by(500) {
        for (ms, wait) in waits {
            let got = lobby.ask(&ms.to_string(), &[("x", 20), ("y", ms)]).await;
            assert_eq!(got.ok().as_deref(), (waited >= wait).then_some("far"), "{ms} ms after {waited}");
        }
        assert!(lobby.ask("cut off", &[("x", 20)]).await.is_err());
        lobby.pass(500).await;
    }
    lobby.leave("first").await;
    assert_eq!(lobby.ask("cut off", &[]).await.unwrap(), "near");
}

pub async fn those_who_wait_for_a_location_keep_their_order_and_hold_nobody_up(mut lobby: Lobby) {
    let pings = [("x", 20), ("y", 900)];
    lobby.seat("first", &["x"]).await;
    for player in 1..=200 {
        assert_eq!(lobby.ask(&player.to_string(), &pings).await, Err(player));
    }
    assert_eq!(lobby.ask("local", &[("y", 20)]).await.unwrap(), "far");

    // Whoever asks first, the seat goes to the one who has waited longest.
    lobby.leave("first").await;
    assert_eq!((lobby.ask("newcomer", &pings).await, lobby.ask("7", &[]).await), (Err(200), Err(6)));
    assert_eq!(lobby.ask("1", &[]).await.unwrap(), "near");

    // One who is late is passed over, and keeps the place.
    lobby.pass(2500).await;
    assert_eq!(lobby.ask("3", &[]).await, Err(2));
    lobby.leave("1").await;
    assert_eq!((lobby.ask("3", &[]).await.unwrap(), lobby.ask("2", &[]).await), ("near".into(), Err(1)));

    // Nobody waits for a location that is down.
    lobby.close(&[("near", Closed::Down)]).await;
    for player in ["3", "100"] {
        assert_eq!(lobby.ask(player, &[]).await.unwrap(), "far");
    }
}

pub async fn a_silent_server_keeps_a_player_who_can_reach_no_other(mut lobby: Lobby) {
    lobby.report("near", Some(100), None).await;
    let seat = lobby.seat("cut off", &["x"]).await;
    assert_eq!(lobby.pass(30_000).await.silent, 1);
    assert_eq!(lobby.seat("cut off", &["x"]).await, seat);
}

#[test]
fn a_player_waits_for_the_near_location_and_never_gets_one_that_did_not_answer() {
    let site = Site::new("");
    let place = |name: &str, port, seats| {
        location(seats).replace("home", name).replace("one", name).replace("7777", port)
    };
    let beacon = "beacon = { host = 'ping.test', port = 7770 }\n";
    let config =
        [&place("auckland", "1", 9), beacon, &place("frankfurt", "2", 1), beacon, &place("sydney", "3", 9)];
    let backend = Backend::dev(&site, &config.concat());
    let ask = |player, pings: &str| {
        let answer = backend.send("POST /v1/play", player, "", &format!(r#"{{"latencies": {{{pings}}}}}"#));
        answer.json["location"].as_str().unwrap_or("none").to_owned()
    };
    assert_eq!(ask("first", r#""frankfurt": 20"#), "frankfurt");
    let waiting = [
        ("null", r#""frankfurt": 20, "auckland": null, "sydney": null"#),
        ("left out", r#""frankfurt": 20"#),
        ("far", r#""frankfurt": 20, "sydney": 310"#),
    ];
    waiting.iter().for_each(|(player, pings)| assert_eq!(ask(player, pings), "none"));
    wait_until("the ceiling has widened", || ask("close", r#""frankfurt": 20, "sydney": 55"#) == "sydney");
    assert_eq!(ask("only unmeasured", r#""frankfurt": null, "auckland": null"#), "sydney");
    assert_eq!(ask("blocked", r#""frankfurt": null, "auckland": null, "sydney": null"#), "auckland");

    backend.send("DELETE /v1/play", "first", "", "");
    wait_until("the seat is taken", || ask("null", "") == "frankfurt");

    // Nobody waits for a location that has no seats any more.
    crate::client::configure(&site, &config.concat().replace("seats = 1", "seats = 0"));
    backend.reload("ok");
    wait_until("it is taken", || ask("far", "") == "sydney");
}
