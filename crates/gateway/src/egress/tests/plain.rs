//! A plain session's keepalives and goodbye, and the step from one match to the next.

use super::*;

/// The same address in a match on another server.
fn elsewhere(name: &str) -> Player {
    Player { claims: Claims::plain(name, addr("10.0.0.6:7777"), 0, u32::MAX), ..player(1) }
}

pub(super) fn numbered(kind: &[u8], number: u8) -> Vec<u8> {
    [kind, &[number]].concat()
}

fn passes(world: &mut World, player: Player) -> Result<(), Reason> {
    let mut replies = world.egress.replies(world.handles[&player.claims.session]).unwrap();
    replies.pass(world.now, &world.config, b"state", &mut Recorder(&world.host, &mut world.tally))
}

#[test]
fn keepalives_keep_a_session_and_never_reach_its_server() {
    let mut world = World::new("");
    world.send(player(1), b"").unwrap();
    for _ in 0..30 {
        world.wait(5_000);
        world.send(player(1), KEEPALIVE).unwrap();
    }
    assert_eq!((world.take_payloads(), world.tally.opened, world.egress.sessions()), (vec![vec![]], 1, 1));
}

#[test]
fn a_goodbye_ends_the_session_and_the_player_can_play_on_from_the_same_port() {
    let mut world = World::new("");
    world.send(player(1), &numbered(GOODBYE, 0)).unwrap();
    assert_eq!(world.tally.opened, 0);
    for _ in 0..10 {
        world.send(player(1), b"move").unwrap();
        world.send(player(1), &numbered(GOODBYE, 0)).unwrap();
        assert_eq!(world.egress.sessions(), 0);
        world.wait(10_000);
    }
    let received = world.take_received();
    assert_eq!(received, vec![(received[0].0, b"move".to_vec()); 10]);
}

#[test]
fn an_address_that_shows_a_token_for_another_server_gets_no_more_of_the_last_one_s_replies() {
    let mut world = World::new("");
    let matches = [player(1), elsewhere("1")];
    for (current, last) in [(1, 0), (0, 1), (1, 0)] {
        world.send(matches[last], b"leave").unwrap();
        world.send(matches[current], b"join").unwrap();
        assert_eq!(passes(&mut world, matches[last]), Err(Reason::NextMatch));
        assert_eq!(passes(&mut world, matches[current]), Ok(()));
    }
}

#[test]
fn one_player_may_be_on_two_servers_from_two_sockets() {
    let mut world = World::new("");
    let both = [player(1), elsewhere("1").at("127.1.0.1:5001")];
    both.into_iter().for_each(|player| world.send(player, b"join").unwrap());
    assert_eq!(both.map(|player| passes(&mut world, player)), [Ok(()); 2]);
}

#[test]
fn another_player_who_forges_an_address_stops_its_replies_only_until_its_next_packet() {
    let (mut world, forger) = (World::new(""), elsewhere("mallory"));
    world.send(player(1), b"move").unwrap();
    world.send(forger, b"").unwrap();
    assert_eq!(passes(&mut world, player(1)), Err(Reason::NextMatch));
    world.send(player(1), b"move").unwrap();
    for _ in 0..10 {
        world.send(forger.at("127.9.9.9:9"), b"").unwrap();
        world.send(forger, b"").unwrap();
        world.send(forger, &numbered(GOODBYE, 0)).unwrap();
        assert_eq!(passes(&mut world, player(1)), Ok(()));
    }
}

#[test]
fn a_forger_with_tokens_for_two_servers_gains_nothing_by_taking_turns() {
    let mut world = World::new("");
    let third = Claims::plain("mallory", addr("10.0.0.7:7777"), 0, u32::MAX);
    let forgers = [elsewhere("mallory"), Player { claims: third, ..player(1) }];
    forgers.into_iter().chain([player(1)]).for_each(|player| world.send(player, b"join").unwrap());
    for forger in forgers.into_iter().cycle().take(10) {
        world.send(forger, b"").unwrap();
        assert_eq!(passes(&mut world, player(1)), Ok(()));
    }
}

#[test]
fn a_goodbye_that_the_next_match_has_overtaken_ends_nothing() {
    let mut world = World::new("");
    for (payload, sessions) in
        [(numbered(QUESTION, 1), 1), (numbered(GOODBYE, 0), 1), (numbered(GOODBYE, 1), 0)]
    {
        world.send(player(1), &payload).unwrap();
        assert_eq!(world.egress.sessions(), sessions);
    }
    assert_eq!(world.take_received(), []);
}
