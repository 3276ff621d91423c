//! A studio's own matchmaker: a story for every store, and the program.

use relaykit_backend::queue::{Closed, Cursor, Member, Seat, Seating};
use serde_json::{Value, json};

use crate::bans::{BANNED, ban, write_secret};
use crate::client::{Answer, Backend, SERVER_IP, location};
use crate::login::{SECRET, login};
use crate::queue::Lobby;
use crate::redis_server::RedisServer;
use crate::site::Site;

impl Lobby {
    async fn party(&mut self, server: &str, players: &[&str]) -> Result<Vec<Seat>, Seating> {
        let member = |id: &&str| Member { id: (*id).into(), attachment: Some(format!("for {id}")) };
        let party = Vec::from_iter(players.iter().map(member));
        self.backends.rotate_left(1);
        match self.backends[0].seat(self.now, &self.rules, server, &party).await.unwrap() {
            Seating::Seated(seats) => Ok(seats),
            refusal => Err(refusal),
        }
    }
}

/// `public` has one seat, and `reserved` three.
pub async fn a_party_is_seated_whole_and_once(mut lobby: Lobby) {
    let old = lobby.seat("ann", &["y"]).await;
    assert_eq!((&*old.match_id, lobby.position("ben").await, lobby.position("eve").await), ("public", 1, 2));
    lobby.ban("cheat", 60).await;
    let cursor = &mut Cursor::default();
    lobby.orders(cursor).await;
    for (server, party, refusal) in [
        ("other", &["ann"][..], Seating::UnknownServer),
        ("reserved", &["ann", "ben", "cat", "dan"], Seating::Full),
        ("reserved", &["ann", "cheat"], Seating::Banned(vec!["cheat".into()])),
    ] {
        assert_eq!(lobby.party(server, party).await, Err(refusal));
        assert_eq!((lobby.seat("ann", &[]).await, lobby.position("ben").await), (old.clone(), 1));
    }

    let seats = lobby.party("reserved", &["ann", "ben", "cat"]).await.unwrap();
    assert_eq!(lobby.orders(cursor).await, [lobby.ended("ann", old.clone())]);
    assert!(!lobby.keep("ann", &old).await && lobby.keep("ann", &seats[0]).await);
    assert_eq!(lobby.seat("ben", &[]).await, seats[1]);
    assert_eq!(seats[1].attachment.as_deref(), Some("for ben"));
    assert_eq!(lobby.seat("eve", &[]).await.match_id, "public");
    let tick = lobby.pass(100).await;
    assert_eq!((tick.seated, tick.waiting), (4, 0));

    lobby.close(&[("reserved", Closed::Draining)]).await;
    assert_eq!(lobby.party("reserved", &["ann", "ben", "cat"]).await.unwrap(), seats);
    assert_eq!(lobby.orders(cursor).await, []);
    lobby.leave("cat").await;
    assert_eq!(lobby.party("reserved", &["ann", "dan"]).await, Err(Seating::Closed));
    lobby.close(&[]).await;
    assert_eq!(lobby.position("public").await, 1);
    lobby.backends[0].recover(lobby.now, &lobby.rules, 100, &[].into()).await.unwrap();
    assert_eq!(lobby.party("reserved", &["dan"]).await, Err(Seating::Paused));
    lobby.pass(100).await;
    lobby.party("reserved", &["dan"]).await.unwrap();
}

pub fn seat(backend: &Backend, bearer: &str, server: &str, players: Value) -> Answer {
    backend.send("POST /v1/seats", bearer, "", &json!({"server": server, "players": players}).to_string())
}

fn of_player(party: &Answer, index: usize) -> Answer {
    Answer { status: party.status, head: String::new(), json: party.json["players"][index].clone() }
}

#[test]
fn a_matchmakers_players_get_details_and_attachments_and_then_play_as_any() {
    let (site, redis) = (Site::new(""), RedisServer::start(&[]));
    let [matchmaker, operator, report] = ["m", "o", "r"].map(|letter| letter.repeat(32));
    for (name, secret) in
        [("login", SECRET), ("matchmaker", &matchmaker), ("ban", &operator), ("report", &report)]
    {
        write_secret(&site, name, secret);
    }
    let auth = "[auth]\nsecret_file = 'login'\nmatchmaker_secret_file = 'matchmaker'\nban_secret_file = 'ban'\n\
                report_secret_file = 'report'";
    // Without a name, a server is known by its address.
    let (servers, server) =
        (location(3).replace("name = 'one'", "reserved = true"), format!("{SERVER_IP}:7777"));
    for store in [String::new(), format!("queue.redis = '{}'", redis.url())] {
        let backend = Backend::start(&site, &format!("{store}\n{auth}\n{servers}"));
        let seat = |players| seat(&backend, &matchmaker, &server, players);
        let (ann, ben) = (login("ann"), login("ben"));
        assert_eq!(backend.play(&ann).json["status"], "waiting");
        for stranger in [&ann, &operator, &report] {
            assert_eq!(backend.send("POST /v1/seats", stranger, "", "").refusal(), (401, "unauthorized"));
        }
        assert_eq!(ban(&backend, &matchmaker, "ann", 60).status, 401);

        let (odd, largest) = ("{\"a\": 1.0}\0\\ \r\n/é𝄞", "x".repeat(4096));
        let players =
            json!([{"id": "ann", "attachment": odd}, {"id": "ben", "attachment": largest}, {"id": "cat"}]);
        let (party, again) = (seat(players.clone()), seat(players));
        for (index, login, attachment) in
            [(0, &ann, json!(odd)), (1, &ben, json!(largest)), (2, &login("cat"), json!(null))]
        {
            let given = of_player(&party, index);
            assert!(given.json["ticket"].as_str().unwrap().len() < 7000);
            for answer in
                [&given, &of_player(&again, index), &backend.play(login), &backend.refresh(login, &given)]
            {
                assert_eq!(answer.json["attachment"], attachment);
                let (claims, first) = (answer.claims(&site), given.claims(&site));
                assert_eq!((claims.server.to_string(), claims.session), (server.clone(), first.session));
            }
        }
        assert_eq!(backend.refresh(&ben, &of_player(&party, 0)).refusal(), (403, "bad_ticket"));
        assert_eq!(seat(json!([{"id": "dan"}])).refusal(), (409, "server_full"));

        ban(&backend, &operator, "ben", 60);
        assert_eq!(backend.refresh(&ben, &of_player(&party, 1)).refusal(), BANNED);
        let refused = seat(json!([{"id": "ann"}, {"id": "ben"}]));
        assert_eq!((refused.refusal(), &refused.json["players"]), (BANNED, &json!(["ben"])));
        assert_eq!(backend.play(&login("public")).json["status"], "waiting");
        let end = json!({"server": server, "ended_match": "1"}).to_string();
        assert_eq!(backend.send("POST /v1/report", &report, "", &end).status, 204);
        assert_eq!(backend.refresh(&ann, &of_player(&party, 0)).refusal(), (410, "seat_gone"));
    }
}

#[test]
fn a_bad_request_names_its_cause_and_seats_nobody() {
    let site = Site::new("");
    let backend = Backend::dev(&site, &location(200));
    let many = |count, bytes| {
        Value::from_iter(
            (0..count).map(|n: u32| json!({"id": format!("{n:0256}"), "attachment": "x".repeat(bytes)})),
        )
    };
    for (server, players, status, cause) in [
        ("two", json!([{"id": "a"}]), 404, "no server"),
        ("one", json!([]), 400, "1 to 200"),
        ("one", many(201, 0), 400, "1 to 200"),
        ("one", json!([{"id": "a"}, {"id": "a"}]), 400, "twice"),
        ("one", json!([{"id": "a"}, {"id": ""}]), 400, "1 to 256 bytes"),
        ("one", json!(["a"]), 400, "expected"),
        ("one", json!([{"id": "a", "attachment": {}}]), 400, "TEXT"),
        ("one", many(2, 4097), 400, "4,096"),
        ("one", json!([{"id": "a", "attachment": "\0".repeat(1000)}]), 400, "escapes"),
        ("one", many(200, 5000), 413, "1 MiB"),
    ] {
        let answer = seat(&backend, "any", server, players);
        assert!(
            answer.status == status && answer.json["message"].as_str().unwrap().contains(cause),
            "{answer:?}"
        );
    }
    assert_eq!(seat(&backend, "any", "one", many(200, 4096)).json["players"].as_array().unwrap().len(), 200);
}
