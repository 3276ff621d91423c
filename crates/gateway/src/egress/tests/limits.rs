use super::*;

const FIXED: &str = "player.packets_per_second = 100";

/// When each packet passed, of a player whose ticks come every `interval_us`, give or take half a millisecond.
fn offer(
    world: &mut World,
    seconds: u64,
    interval_us: u64,
    packets_per_tick: usize,
    is_answered: bool,
) -> Vec<u64> {
    let (start, mut passed_us) = (world.now, Vec::new());
    for tick_us in (0..seconds * 1_000_000).step_by(interval_us as usize) {
        let at_us = tick_us + world.random.u64(..interval_us.min(1_000));
        world.now = start + Duration::from_micros(at_us);
        for _ in 0..packets_per_tick {
            if world.send(player(1), &[NORMAL]).is_ok() {
                passed_us.push(at_us);
                is_answered.then(|| world.reply(player(1), b"").unwrap());
            }
        }
    }
    passed_us
}

#[test]
fn by_default_a_fast_game_loses_nothing_even_unanswered() {
    assert_eq!(offer(&mut World::new(""), 10, 7_813, 3, false).len(), 10 * 128 * 3);
}

#[test]
fn by_default_every_packet_of_a_download_may_be_acknowledged() {
    let mut world = World::new("");
    world.send(player(1), b"get").unwrap();
    // A window of 800 packets in each round trip of 200 ms.
    for _ in 0..25 {
        (0..800).for_each(|_| _ = world.reply(player(1), b"piece").unwrap());
        world.wait(200);
        (0..800).for_each(|_| world.send(player(1), b"ack").unwrap());
    }
}

#[test]
fn by_default_a_flood_is_bounded_and_so_is_one_that_the_server_answers() {
    for (is_answered, per_second) in [(false, 500), (true, 8_000)] {
        let passed_us = offer(&mut World::new(""), 12, 20, 1, is_answered);
        let (first, later) = passed_us.split_at(passed_us.partition_point(|&at_us| at_us < 2_000_000));
        assert!((4_096..=5_100 + 2 * per_second).contains(&first.len()), "{}", first.len());
        assert!((per_second * 93 / 10..=per_second * 101 / 10).contains(&later.len()), "{}", later.len());
    }
}

#[test]
fn past_a_fixed_limit_packets_are_thinned_evenly_whatever_the_server_sends() {
    for (interval_us, packets_per_tick) in [(7_813, 1), (9_500, 1), (1_000, 1), (16_667, 2)] {
        let passed_us = offer(&mut World::new(FIXED), 60, interval_us, packets_per_tick, true);
        assert!(
            passed_us.windows(101).all(|run| run[100] - run[0] >= 1_000_000) && passed_us.len() > 60 * 96
        );
        let gaps_us = passed_us.windows(2).filter(|pair| pair[0] >= 1_000_000).map(|pair| pair[1] - pair[0]);
        let longest_us = gaps_us.max().unwrap();
        assert!(longest_us <= 25_000.max(2 * interval_us + 1_000), "{longest_us} at {interval_us}");
    }
}

#[test]
fn thinning_ends_with_the_excess() {
    let mut world = World::new(FIXED);
    offer(&mut world, 3, 1_000, 1, false);
    offer(&mut world, 3, 250_000, 20, false);
    world.wait(250);
    assert_eq!(offer(&mut world, 5, 250_000, 20, false).len(), 5 * 80);
}

#[test]
fn one_player_at_ten_times_the_limit_affects_nobody_else() {
    let mut world = World::new(FIXED);
    // All behind one address.
    let players: Vec<_> =
        (0..10).map(|number| player(number).at(&format!("127.9.9.9:{}", 5000 + number))).collect();
    for millis in 0..5000 {
        _ = world.send(players[0], b"greedy");
        if millis % 10 == 0 {
            players[1..].iter().for_each(|&player| world.send(player, b"fair").unwrap());
        }
        world.wait(1);
    }
    let payloads = world.take_payloads();
    let greedy = payloads.iter().filter(|payload| *payload == b"greedy").count();
    assert!((5 * 97..=5 * 100).contains(&greedy), "{greedy}");
    assert_eq!(payloads.len() - greedy, 9 * 5 * 100);
}

#[test]
fn the_limit_spans_all_paths_and_a_refused_packet_moves_nothing() {
    let mut world = World::new(FIXED);
    for port in 1..=100 {
        world.send(player(1).at(&format!("127.9.9.9:{port}")), b"").unwrap();
    }
    assert_eq!(world.send(player(1), b""), Err(Reason::PlayerRate));
    assert_eq!(world.reply(player(1), b"").unwrap().0.client.remote, addr("127.9.9.9:100"));
}

#[test]
fn the_excess_is_taken_from_the_class_that_matters_least() {
    // Packets offered in ten seconds, and the least that must pass, as [critical, normal, droppable].
    for (offered, least) in [
        ([0, 500, 500], [0, 500, 500]),
        ([100, 500, 2000], [100, 500, 300]),
        ([100, 2000, 500], [100, 800, 0]),
    ] {
        let mut world = World::new(&format!("{RULES}\n{FIXED}"));
        let mut passed = [0; 3];
        // The first two seconds show the overload, and are not counted.
        for millis in 0..12_000 {
            for (index, byte) in [CRITICAL, NORMAL, DROPPABLE].into_iter().enumerate().rev() {
                if offered[index] > 0 && millis % (10_000 / offered[index]) == 0 {
                    passed[index] += u32::from(world.send(player(1), &[byte]).is_ok() && millis >= 2000);
                }
            }
            world.wait(1);
        }
        assert!(
            passed.iter().zip(least).all(|(&passed, least)| passed >= least),
            "{passed:?} of {offered:?}"
        );
        assert!(passed.iter().sum::<u32>() <= 1000);
    }
}

#[test]
fn smoothing_delays_a_bounded_excess_and_keeps_the_order() {
    let mut world =
        World::new(&format!("{RULES}\nplayer = {{ packets_per_second = 10, smoothing_packets = 3 }}"));
    (0..10).for_each(|_| world.send(player(1), &[NORMAL]).unwrap());
    for waiting in [[NORMAL, 9], [NORMAL, 10], [NORMAL, 12], [CRITICAL, 13]] {
        world.send(player(1), &waiting).unwrap();
    }
    assert_eq!(
        world.tally.drops.0[Reason::PlayerRate as usize],
        1,
        "the oldest made way for the critical one"
    );
    assert_eq!(world.send(player(1), &[NORMAL, 14]), Err(Reason::PlayerRate));
    assert_eq!(world.send(player(1), &[DROPPABLE, 15]), Err(Reason::PlayerRate));
    world.wait(999);
    assert_eq!(world.take_payloads().len(), 10);
    world.wait(1);
    assert_eq!(world.take_payloads(), [[NORMAL, 10], [NORMAL, 12], [CRITICAL, 13]]);
}

#[test]
fn smoothing_never_reorders_or_exceeds_the_limit() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world =
            World::new(&format!("{RULES}\nplayer = {{ packets_per_second = 20, smoothing_packets = 8 }}"));
        let (mut sent, mut arrivals) = (0_u8, Vec::new());
        for millis in 0..5000 {
            world.wait(1);
            if sent < 255 && random.u8(..20) == 0 {
                _ = world.send(player(1), &[random.u8(1..=3), sent]);
                sent += 1;
            }
            arrivals.extend(world.take_payloads().iter().map(|payload| (millis, payload[1])));
        }
        assert!(arrivals.len() > 70 && arrivals.is_sorted_by_key(|&(_, number)| number), "seed {seed}");
        assert!(arrivals.windows(21).all(|run| run[20].0 - run[0].0 >= 1000), "seed {seed}");
    }
}

#[test]
fn a_short_budget_costs_droppable_packets_first_and_only_that_player() {
    let mut world = World::new(&format!("{RULES}\nplayer.downstream_bytes_per_second = 15_000"));
    (1..=2).for_each(|number| world.send(player(number), b"").unwrap());
    for _ in 0..500 {
        for byte in [DROPPABLE, DROPPABLE, DROPPABLE, NORMAL, CRITICAL] {
            _ = world.reply(player(1), &[byte; 100]);
        }
        world.reply(player(2), &[DROPPABLE; 100]).unwrap();
        world.wait(20);
    }
    // A third of the budget is left for droppable packets: 500 of 1,500, and the first burst.
    assert!(matches!(world.tally.shed, [950..=1000, 0, 0]), "{:?}", world.tally.shed);
}
