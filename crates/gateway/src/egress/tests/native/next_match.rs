//! A game that keeps its own socket resets its router, and plays on.

use super::*;

const MODES: [Mode; 2] = [Mode::Native, Mode::Plain];

fn begin(game: &mut Match, mode: Mode, server: &str) {
    game.clients[0].router.reset().unwrap();
    game.clients[0].claims = Claims::new(mode, "0", addr(server), 0, u32::MAX);
    game.refresh(0, 0..3);
}

/// The player is in a match of this mode, on relays of unequal delays that keep order.
fn playing(seed: u64, mode: Mode) -> Match {
    let mut game = Match::new(seed, &[20, 45, 30], "");
    game.net.relays.iter_mut().for_each(|relay| relay.change(|leg| leg.jitter_us = 0));
    game.join(0, RouterConfig::default(), 60);
    begin(&mut game, mode, "10.0.0.5:7777");
    game.play(300 + seed * 97);
    game
}

/// The last server goes on sending, with packets that fail the test if the game gets one.
fn play_with_leftovers(game: &mut Match, last: Claims, millis: u64) {
    for _ in 0..millis {
        let (now, World { egress, config, host, handles, .. }) = (game.now(), &game.world);
        let replies = handles.get(&last.session).and_then(|&handle| egress.replies(handle));
        if let Some(mut replies) =
            replies.filter(|replies| replies.shard.sessions[replies.slot].id == last.session)
        {
            _ = replies.pass(now, config, &[NORMAL; 20], &mut Recorder(host, &mut game.net));
        }
        game.play(1);
    }
}

/// Leaves 100 ms of the last server's packets unread, and more on their way. The game's first packet comes before any poll.
fn go_straight_on(game: &mut Match, mode: Mode) -> Claims {
    game.finish(100);
    let last = game.clients[0].claims;
    game.clients[0].unread = Some(Vec::new());
    play_with_leftovers(game, last, 100);
    begin(game, mode, "10.0.0.6:7777");
    let client = &mut game.clients[0];
    let unread = client.unread.take().unwrap();
    client.inputs = Stream { per_second: 60, len: 200, ..Stream::default() };
    client.replies = Stream { per_second: 500, len: 200, ..Stream::default() };
    client.ports.clear();
    game.turn(0);
    assert!(unread.len() > 40);
    unread.into_iter().for_each(|datagram| game.deliver(datagram));
    last
}

#[test]
fn the_next_match_gets_none_of_the_last_one_s_packets_and_loses_none_of_its_own() {
    for seed in 0..10 {
        for (last, next) in MODES.into_iter().flat_map(|last| MODES.map(|next| (last, next))) {
            let mut game = playing(seed, last);
            let last = go_straight_on(&mut game, next);
            play_with_leftovers(&mut game, last, 2_000);
            game.finish(300);
            game.assert_nothing_lost();
        }
    }
}

#[test]
fn a_lost_answer_is_asked_for_again() {
    let mut game = playing(1, Mode::Plain);
    let last = go_straight_on(&mut game, Mode::Plain);
    for (loss, millis) in [(1.0, 50), (0.0, 2_000)] {
        game.net.relays.iter_mut().for_each(|relay| relay.down.loss = loss);
        play_with_leftovers(&mut game, last, millis);
    }
    game.finish(300);
    let replies = &game.clients[0].replies;
    let last_lost_us = replies.sent[*replies.lost().last().unwrap()].1 - replies.sent[0].1;
    assert!((50 * MS..250 * MS).contains(&last_lost_us), "{last_lost_us}");
}

#[test]
fn a_burst_before_a_reset_arrives_ahead_of_the_next_match_on_the_same_server() {
    for (is_open, next) in [false, true].into_iter().flat_map(|is_open| MODES.map(|next| (is_open, next))) {
        let mut game = playing(1, Mode::Native);
        game.edge = Some(Edge::default());
        game.finish(100);
        begin(&mut game, Mode::Native, "10.0.0.5:7777");
        game.play(if is_open { 1_000 } else { 0 });
        let inputs = &mut game.clients[0].inputs;
        (*inputs, game.clients[0].poll_us) = (Stream { len: 1_200, burst: 500, ..Stream::default() }, 0);
        game.turn(0);
        begin(&mut game, next, "10.0.0.5:7777");
        game.clients[0].inputs.per_second = 30;
        game.play(3_000);
        game.finish(200);
        let client = &game.clients[0];
        assert_eq!((client.inputs.lost(), client.story()), (vec![], vec![]), "{is_open} {next:?}");
        assert!(client.inputs.numbers()[..500].iter().all(|&number| number < 500));
    }
}

#[test]
fn what_a_match_could_not_deliver_is_counted_in_the_next() {
    let mut game = playing(1, Mode::Native);
    game.finish(100);
    (0..3).for_each(|relay| game.set_dead(relay, true));
    for _ in 0..10 {
        begin(&mut game, Mode::Native, "10.0.0.5:7777");
        game.clients[0].inputs.burst = 3;
        game.turn(0);
    }
    game.clients[0].router.reset().unwrap();
    game.play(1_100);
    let router = &game.clients[0].router;
    // Four matches were kept, and the last was given up at once.
    assert_eq!(router.stats().unwrap().packets_given_up, 5 * 3);
    assert_eq!(router.next_deadline(game.net.now_us).unwrap(), None);
}

#[test]
fn last_packets_arrive_over_a_long_round_trip() {
    for (len, count) in [(20, 5), (1_024, 1_024)] {
        let mut game = Match::new(1, &[150; 3], "");
        game.edge = Some(Edge::default());
        game.join(0, RouterConfig::default(), 0);
        game.clients[0].inputs = Stream { len, burst: count, ..Stream::default() };
        game.turn(0);
        game.clients[0].router.reset().unwrap();
        game.play(10_000);
        assert_eq!((game.clients[0].inputs.lost(), game.world.egress.sessions()), (vec![], 0));
    }
}

#[test]
fn a_match_that_is_left_at_once_does_not_let_the_one_before_it_through() {
    for seed in 0..10 {
        let mut game = playing(seed, Mode::Plain);
        game.finish(100);
        let first = game.clients[0].claims;
        game.clients[0].unread = Some(Vec::new());
        play_with_leftovers(&mut game, first, 100);
        begin(&mut game, Mode::Plain, "10.0.0.7:7777");
        game.refresh(0, [seed as usize % 3]);
        game.clients[0].router.outgoing(game.net.now_us, &[0; 200], &mut [0; 999]).unwrap();
        game.clients[0].router.reset().unwrap();
        while game.clients[0].router.poll_transmit(game.net.now_us, &mut [0; 999]).unwrap().is_some() {}
        begin(&mut game, Mode::Plain, "10.0.0.6:7777");
        let unread = game.clients[0].unread.take().unwrap();
        game.turn(0);
        unread.into_iter().for_each(|datagram| game.deliver(datagram));
        assert!(game.clients[0].router.stats().unwrap().packets_refused > 40);
    }
}
