//! A level load by the guide's recipe: nobody reads, and another thread polls for datagrams once a second.

use super::*;

fn load(game: &mut Match, millis: u64) {
    game.clients[0].unread = Some(Vec::new());
    game.clients[0].poll_us = game.net.now_us + game.net.random.u64(..1_000 * MS);
    game.play(millis);
}

fn end_load(game: &mut Match) {
    game.clients[0].poll_us = 0;
    game.clients[0].unread.take().unwrap().into_iter().for_each(|datagram| game.deliver(datagram));
}

#[test]
fn a_load_of_a_minute_raises_nothing_and_live_packets_follow_it_at_once() {
    for (seed, replies_per_second) in (0..12).zip([60, 2, 0].into_iter().cycle()) {
        let mut game = Match::started(seed, "", 60);
        game.clients[0].replies.per_second = replies_per_second;
        game.clients[0].events.clear();
        load(&mut game, 30_000);
        game.refresh(0, 0..3);
        game.play(31_000);
        let (ended_us, sent) = (game.net.now_us, game.clients[0].replies.sent.len());
        game.clients[0].replies.per_second = 60;
        end_load(&mut game);
        game.play(3_000);
        game.finish(500);

        let client = &game.clients[0];
        let events = Vec::from_iter(client.events.iter().map(|event| event.0));
        assert_eq!((events, client.inputs.lost(), client.ports.len()), (vec![], vec![], 1), "seed {seed}");
        for stream in [&client.inputs, &client.replies] {
            let live = stream.arrived.iter().filter(|&&(number, _)| stream.sent[number].1 >= ended_us);
            assert!(
                live.map(|&(number, at_us)| at_us - stream.sent[number].1).max() < Some(30 * MS),
                "seed {seed}"
            );
        }
        // Only what the socket had no room for is lost.
        assert!(
            client.replies.lost().iter().all(|&number| replies_per_second == 60 && number < sent),
            "seed {seed}"
        );
    }
}

#[test]
fn critical_packets_outlast_a_load_that_overflows_the_socket() {
    let mut game = Match::started(1, "", 60);
    game.class_of = |number| if number % 10 == 0 { CRITICAL } else { NORMAL };
    load(&mut game, 60_000);
    end_load(&mut game);
    game.play(3_000);
    game.finish(500);
    assert!(game.clients[0].replies.lost_of(NORMAL) > 1_000);
    assert_eq!((game.clients[0].replies.lost_of(CRITICAL), game.clients[0].story()), (0, vec![]));
}

#[test]
fn a_session_outlasts_a_relay_that_dies_during_the_load() {
    let mut game = Match::started(1, "", 60);
    load(&mut game, 2_000);
    game.set_dead(game.clients[0].in_use(), true);
    game.play(58_000);
    end_load(&mut game);
    game.play(400);
    let (client, now_us) = (&game.clients[0], game.net.now_us);
    let &(number, _) = client.replies.arrived.last().unwrap();
    assert!(client.replies.sent[number].1 > now_us - 50 * MS);
    game.finish(500);
    assert_eq!((game.clients[0].inputs.lost(), game.net.tally.handshakes), (vec![], 1));
}

#[test]
fn a_game_that_crashes_during_a_load_is_sent_no_more_and_times_out() {
    let mut game = Match::started(1, "", 60);
    load(&mut game, 5_000);
    game.clients[0].frozen = true;
    game.play(10_100);
    let launched = game.net.launched;
    game.play(31_000);
    assert_eq!((game.net.launched, game.world.egress.sessions()), (launched, 0));
}

#[test]
fn packets_that_waited_in_a_stalled_link_do_not_end_an_outage() {
    for seed in 0..10 {
        let mut game = Match::started(seed, "native.ring_packets = 100", 60);
        game.clients[0].online = false;
        game.net.tape = Some(Vec::new());
        game.play(15_000);
        game.clients[0].online = true;
        let waited = game.net.tape.take().unwrap().into_iter().filter(|datagram| !datagram.is_up);
        waited.for_each(|datagram| game.deliver(datagram));
        game.play(5_000);
        game.finish(500);
        let missed = game.clients[0].replies.lost().len() as u32;
        assert_eq!(game.clients[0].story(), [Event::Disconnected, Event::Resumed { missed }], "seed {seed}");
    }
}
