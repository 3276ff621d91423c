//! Outages, and the ways in which a session ends.

use super::*;

/// Cuts the first player's network, and brings it back with a new address.
fn cut(game: &mut Match, millis: u64) {
    game.clients[0].online = false;
    game.play(millis);
    game.roam(0);
    game.clients[0].online = true;
}

fn one_in_ten_critical(number: usize) -> u8 {
    if number.is_multiple_of(10) { CRITICAL } else { NORMAL }
}

#[test]
fn after_25_seconds_away_every_packet_arrives_once_and_in_order() {
    for seed in 0..10 {
        let mut game = Match::started(seed, "", 30);
        game.class_of = one_in_ten_critical;
        let cut_us = game.net.now_us;
        cut(&mut game, 25_000);
        game.play(8_000);
        game.finish(500);
        let client = &game.clients[0];
        assert_eq!(client.replies.numbers(), Vec::from_iter(0..client.replies.sent.len()), "seed {seed}");
        assert_eq!(client.story(), [Event::Disconnected, Event::Resumed { missed: 0 }]);
        assert_eq!((client.ports.len(), game.world.egress.stored_bytes()), (1, 0));

        let Stream { sent, arrived, .. } = &client.inputs;
        assert!(
            arrived.iter().all(|&(number, at_us)| at_us - sent[number].1 < 1_030 * MS),
            "a stale input was sent"
        );
        let lost_us: Vec<_> = client.inputs.lost().iter().map(|&number| sent[number].1).collect();
        assert!(lost_us.iter().all(|sent_us| (cut_us..cut_us + 25_000 * MS).contains(sent_us)));
        assert_eq!(game.drops(Reason::PlayerRate), 0);
    }
}

#[test]
fn a_short_break_and_a_frozen_game_lose_none_of_the_servers_packets() {
    for (seed, millis) in (0..).zip([300, 700, 1_400, 1_600, 5_000]) {
        let mut game = Match::started(seed, "", 60);
        cut(&mut game, millis);
        game.play(4_000);
        game.clients[0].frozen = true;
        game.play(2_000 + millis);
        game.clients[0].frozen = false;
        game.play(5_000);
        game.finish(500);
        assert_eq!(
            (game.clients[0].replies.lost(), game.clients[0].story()),
            (vec![], vec![]),
            "{millis} ms"
        );
        assert_eq!(game.drops(Reason::PlayerRate), 0);
    }
}

#[test]
fn a_full_ring_keeps_every_critical_packet_and_counts_the_rest_exactly() {
    for (seed, limit) in
        (0..9).zip(["ring_packets = 100", "ring_bytes = 20000", "ring_packets = 1"].into_iter().cycle())
    {
        let mut game = Match::new(seed, &[20; 3], &format!("native.{limit}"));
        game.class_of = |number| [CRITICAL, DROPPABLE, NORMAL, NORMAL, NORMAL][number % 5];
        game.join(0, RouterConfig::default(), 30);
        game.play(2_000);
        cut(&mut game, 25_000);
        game.play(5_000);
        game.finish(500);
        let Client { replies, router, .. } = &game.clients[0];
        assert!(
            replies.numbers().is_sorted()
                && replies.lost_of(CRITICAL) == 0
                && replies.lost_of(DROPPABLE) >= 150
        );
        let missed = replies.lost_of(NORMAL) as u32;
        assert!(missed > 340 && router.stats().unwrap().packets_missed == u64::from(missed));
        if !limit.ends_with(" 1") {
            assert_eq!(game.clients[0].story(), [Event::Disconnected, Event::Resumed { missed }]);
        }
    }
}

#[test]
fn a_fast_server_is_caught_up_with() {
    let mut game = Match::started(1, "native.ring_packets = 8192", 60);
    game.clients[0].replies.per_second = 1_000;
    cut(&mut game, 5_000);
    game.play(12_000);
    let Stream { sent, arrived, .. } = &game.clients[0].replies;
    assert!(arrived.iter().rev().take(500).all(|&(number, at_us)| at_us - sent[number].1 <= 22 * MS));
    game.finish(500);
    assert_eq!(game.clients[0].replies.lost(), [0_usize; 0]);
}

#[test]
fn critical_packets_are_sent_until_they_arrive_and_are_never_shed() {
    let mut game = Match::started(1, "player.downstream_bytes_per_second = 4000", 60);
    game.class_of = |_| CRITICAL;
    game.net.relays.iter_mut().for_each(|relay| relay.change(|leg| leg.loss = 0.1));
    game.play(10_000);
    game.finish(3_000);
    assert_eq!(game.clients[0].replies.lost_of(CRITICAL), 0);
    assert!(game.drops(Reason::DownstreamBudget) > 0);
}

#[test]
fn a_full_reserve_tells_the_game_to_resynchronise() {
    let mut game = Match::started(1, "native.critical_packets = 20", 30);
    game.class_of = one_in_ten_critical;
    cut(&mut game, 12_000);
    assert_eq!((game.world.egress.stored_bytes(), game.net.tally.overflowed), (0, 1));
    game.play(3_000);
    let client = &game.clients[0];
    assert_eq!(client.story(), [Event::Disconnected, Event::Closed(CloseReason::Resynchronise)]);
    assert!(client.replies.arrived.last().unwrap().1 > game.net.now_us - 100 * MS);
    assert_eq!(client.ports.len(), 1);
}

#[test]
fn so_does_a_critical_packet_that_is_too_long_for_the_gateway_or_for_the_path() {
    for len in [1_000, MAX_PAYLOAD + 1] {
        let mut game = Match::started(1, "", 30);
        let World { egress, config, handles, host, .. } = &game.world;
        let mut replies = egress.replies(handles[&game.clients[0].claims.session]).unwrap();
        replies.pass(game.now(), config, &vec![CRITICAL; len], &mut Recorder(host, &mut game.net)).unwrap();
        drop(replies);
        for _ in 0..10_000 {
            game.net.flying.retain(|_, datagram| datagram.bytes.len() < 350);
            game.play(1);
        }
        assert_eq!(game.clients[0].story(), [Event::Closed(CloseReason::Resynchronise)], "{len}");
    }
}

#[test]
fn past_the_grace_period_the_session_closes_and_frees_its_memory() {
    let mut game = Match::started(1, "", 30);
    cut(&mut game, 39_000);
    game.clients[0].online = false;
    assert!(game.world.egress.sessions() == 1 && game.world.egress.stored_bytes() > 200_000);
    game.play(2_000);
    assert_eq!(game.clients[0].story(), [Event::Disconnected, Event::Closed(CloseReason::TimedOut)]);
    let egress = &game.world.egress;
    assert_eq!((egress.sessions(), egress.stored_bytes(), egress.has_native_sessions()), (0, 0, false));
    assert!(game.world.host.borrow().ports_in_use.is_empty());

    game.clients[0].online = true;
    game.play(2_000);
    assert_eq!(game.net.tally.opened, 2, "the game's packets start a new session");
    assert_eq!(game.clients[0].ports.len(), 1, "its port was still resting");
}

#[test]
fn a_session_that_came_back_is_not_closed_by_its_first_outage() {
    let mut game = Match::started(1, "", 10);
    for _ in 0..3 {
        cut(&mut game, 35_000);
        game.play(4_000);
    }
    game.finish(500);
    assert_eq!(game.clients[0].story(), [Event::Disconnected, Event::Resumed { missed: 0 }].repeat(3));
    assert_eq!(game.clients[0].replies.lost(), [0_usize; 0]);
}

#[test]
fn a_restarted_egress_is_reported_and_a_new_session_starts() {
    let mut game = Match::started(1, "", 60);
    game.refresh(0, 0..3);
    game.restart_egress();
    game.play(1_000);
    let client = &game.clients[0];
    assert_eq!(client.story(), [Event::Closed(CloseReason::GatewayRestarted)]);
    assert!(client.inputs.longest_gap_us() < 500 * MS && client.replies.longest_gap_us() < 500 * MS);
    assert!(client.inputs.lost().len() < 30 && client.ports.len() == 1);
}

#[test]
fn however_long_the_egress_was_down_packets_flow_within_a_second_of_its_start() {
    for seed in 0..40 {
        let mut game = Match::new(seed, &[50; 3], "");
        game.join(0, RouterConfig::default(), 30);
        game.play(2_000);
        (0..3).for_each(|relay| game.set_dead(relay, true));
        game.play(100 + seed * 311);
        game.restart_egress();
        (0..3).for_each(|relay| game.set_dead(relay, false));
        let (start_us, before) = (game.net.now_us, game.clients[0].replies.arrived.len());
        game.play(1_000);
        let Client { inputs, replies, ports, .. } = &game.clients[0];
        assert!(inputs.arrived.last().unwrap().1 > start_us && replies.arrived.len() > before, "seed {seed}");
        assert_eq!(ports.len(), 1);
    }
}

#[test]
fn a_second_client_of_one_player_takes_over_and_the_first_gives_up() {
    let mut game = Match::started(1, "", 60);
    game.clients[0].replies.per_second = 0;
    game.join(0, RouterConfig::default(), 60);
    game.play(5_000);
    game.finish(500);
    let [first, second] = &game.clients[..] else { panic!("there are two") };
    assert_eq!((first.story(), second.story()), (vec![Event::Closed(CloseReason::Replaced)], vec![]));
    assert_eq!((second.inputs.lost(), second.replies.lost()), (vec![], vec![]));
    assert_ne!(second.ports, first.ports);
    assert_eq!(first.refused.last().unwrap().1, ErrorKind::Closed);
}

fn crowd_returns(leavers: usize, stayers: usize, settings: &str) -> Match {
    let mut game = Match::new(1, &[20; 3], settings);
    game.class_of = one_in_ten_critical;
    (0..leavers + stayers).for_each(|player| game.join(player, RouterConfig::default(), 30));
    game.play(3_000);
    game.clients[..leavers].iter_mut().for_each(|client| client.online = false);
    game.play(12_000);
    game.clients.iter_mut().for_each(|client| client.online = true);
    game.play(10_000);
    for Client { replies: Stream { sent, arrived, .. }, .. } in &game.clients {
        let (number, at_us) = *arrived.last().unwrap();
        assert!(
            at_us - sent[number].1 < 30 * MS && sent.len() - number < 3,
            "it has not caught up within 10 s"
        );
    }
    game.finish(500);
    for client in &game.clients[leavers..] {
        assert_eq!((client.inputs.lost(), client.replies.lost(), client.story()), (vec![], vec![], vec![]));
    }
    for client in &game.clients[..leavers] {
        let missed = client.replies.lost().len() as u32;
        assert_eq!(client.story(), [Event::Disconnected, Event::Resumed { missed }]);
        assert!(client.replies.numbers().is_sorted() && client.replies.lost_of(CRITICAL) == 0);
    }
    game
}

#[test]
fn a_crowd_shares_the_memory_and_the_pace_of_replay() {
    let game = crowd_returns(20, 5, "native = { memory_mib = 1, replay_packets_per_second = 1000 }");
    assert!((990_000..=1 << 20).contains(&game.peak_bytes), "{}", game.peak_bytes);
    assert!(game.clients.iter().map(|client| client.replies.lost().len()).sum::<usize>() > 20 * 100);
}

#[test]
#[ignore = "too slow unless optimised; scripts/checks/soak runs it"]
fn five_thousand_return_together() {
    let game = crowd_returns(5_000, 200, "");
    assert!(game.peak_bytes <= 512 << 20);
    assert!(game.clients.iter().all(|client| client.replies.lost().is_empty()));
    let late = |client: &Client| {
        let Stream { sent, arrived, .. } = &client.replies;
        arrived
            .iter()
            .rfind(|&&(number, at_us)| at_us - sent[number].1 > 40 * MS)
            .map_or(0, |&(_, at_us)| at_us)
    };
    let caught_up_ms = game.clients.iter().map(late).max().unwrap() / MS - 15_000;
    println!(
        "all had caught up {caught_up_ms} ms after their return; the rings took {} MiB",
        game.peak_bytes >> 20
    );
}

#[test]
fn an_overflow_at_the_socket_ends_the_session_if_it_may_have_cost_a_critical_packet() {
    for has_critical_class in [false, true] {
        let mut game = Match::started(1, "", 60);
        game.world.config.classes.retain(|_| has_critical_class);
        let mut replies =
            game.world.egress.replies(game.world.handles[&game.clients[0].claims.session]).unwrap();
        replies.note_overflow(&game.world.config, 7, &mut game.net.tally);
        drop(replies);
        game.play(2_000);
        assert_eq!(game.drops(Reason::SessionBuffer), 7);
        let closed = has_critical_class.then_some(Event::Closed(CloseReason::Resynchronise));
        assert_eq!(game.clients[0].story(), Vec::from_iter(closed));
    }
}
