//! Goodbyes.

use relaykit::ConnectionState::{Closed, Connected, Connecting};

use super::*;

fn leave(game: &mut Match) {
    game.finish(0);
    game.clients[0].router.close(game.net.now_us).unwrap();
    game.clients[0].poll_us = 0;
}

#[test]
fn a_goodbye_frees_the_session_at_once_and_the_router_falls_silent() {
    let mut game = Match::watched(1, "");
    game.play(2_000);
    leave(&mut game);
    game.play(25);
    let egress = &game.world.egress;
    assert_eq!((egress.sessions(), egress.stored_bytes(), egress.has_native_sessions()), (0, 0, false));
    assert_eq!((egress.take_ended().sessions[0].1, game.clients[0].inputs.lost()), (Ending::Goodbye, vec![]));
    let launched = game.net.launched;
    game.play(50_000);
    assert_eq!((game.net.launched, game.clients[0].story()), (launched, vec![]));
    assert_eq!(game.clients[0].states(), [(Connecting, None), (Connected, None), (Closed, None)]);
}

#[test]
fn the_last_packets_arrive_though_the_goodbye_overtakes_them() {
    for seed in 0..40 {
        let mut game = Match::started(seed, "", 30);
        game.net.relays.iter_mut().for_each(|relay| relay.up.jitter_us = 15 * MS);
        game.clients[0].inputs.per_second = 1_000;
        game.play(40);
        leave(&mut game);
        game.play(2_000);
        assert_eq!((game.clients[0].inputs.lost(), game.world.egress.sessions()), (vec![], 0), "seed {seed}");
    }
}

#[test]
fn a_last_packet_that_is_lost_delays_the_end_by_under_a_second() {
    let mut game = Match::started(1, "", 30);
    game.clients[0].online = false;
    game.play(35);
    game.clients[0].online = true;
    leave(&mut game);
    game.play(800);
    assert_eq!(game.world.egress.sessions(), 0);
}

#[test]
fn packets_that_wait_for_the_handshake_still_go_but_not_for_long() {
    for is_dead in [false, true] {
        let mut game = Match::watched(1, "");
        (0..3).for_each(|relay| game.set_dead(relay, is_dead));
        game.play(35);
        leave(&mut game);
        game.play(1_000);
        let (client, now_us) = (&game.clients[0], game.net.now_us);
        assert_eq!((client.inputs.lost().is_empty(), game.world.egress.sessions()), (!is_dead, 0));
        assert!(client.router.next_deadline(now_us).unwrap() > Some(now_us + 50_000 * MS));
    }
}

#[test]
fn a_game_that_leaves_and_plays_on_keeps_its_port_even_in_a_drain() {
    let mut game = Match::started(1, "sessions.port_rest_seconds = 0", 30);
    game.world.egress.refuse_newcomers();
    for pause_ms in [0, 1, 30, 30, 30, 30, 30, 30, 30, 30, 30_000] {
        leave(&mut game);
        game.play(pause_ms);
        game.clients[0].inputs.per_second = 30;
        game.play(300);
    }
    game.finish(500);
    let client = &game.clients[0];
    assert_eq!((client.inputs.lost(), client.ports.len(), client.story()), (vec![], 1, vec![]));
    assert!(game.net.tally.closed >= 10);
}

#[test]
fn a_game_that_plays_on_is_told_to_resynchronise_if_its_server_sends_critical_packets() {
    let mut game = Match::started(1, "", 30);
    game.class_of = |_| CRITICAL;
    game.play(100);
    leave(&mut game);
    game.play(500);
    assert_eq!(game.clients[0].story(), []);
    game.clients[0].inputs.per_second = 30;
    game.play(500);
    assert_eq!(game.clients[0].story(), [Event::Closed(CloseReason::Resynchronise)]);
}

#[test]
fn a_recording_neither_opens_the_session_again_nor_ends_the_next() {
    let mut game = Match::watched(1, "");
    game.net.tape = Some(Vec::new());
    game.play(500);
    leave(&mut game);
    game.play(100);
    let recorded: Vec<_> =
        game.net.tape.take().unwrap().into_iter().filter(|datagram| datagram.is_up).collect();
    for sessions in [0, 1] {
        recorded.iter().for_each(|datagram| _ = game.reach_egress(datagram));
        assert_eq!(game.world.egress.sessions(), sessions);
        game.clients[0].inputs.per_second = 30;
        game.play(500);
    }
    game.finish(100);
    assert_eq!((game.clients[0].inputs.lost(), game.net.tally.opened), (vec![], 2));
}
