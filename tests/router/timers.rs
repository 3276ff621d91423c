use relaykit::policy::Rotation;

use super::*;

#[test]
fn keepalives_count_only_what_the_client_sent() {
    let router = on_our_gateway();
    let mut out = [0; 99];
    send(&router, SECOND);
    router.incoming(5 * SECOND, relay(0), &mut [0]).unwrap();
    assert_eq!(router.next_deadline(5 * SECOND).unwrap(), Some(6 * SECOND));
    assert_eq!(router.poll_transmit(6 * SECOND - 1, &mut out).unwrap(), None);
    let length = router.poll_transmit(6 * SECOND, &mut out).unwrap().unwrap().length;
    assert_eq!(&out[..length], b"token\x0d\0\0\0relaykit");
    assert_eq!(router.poll_transmit(6 * SECOND, &mut out).unwrap(), None);

    router.set_keepalive_payload(b"noop").unwrap();
    let length = router.poll_transmit(11 * SECOND, &mut out).unwrap().unwrap().length;
    assert_eq!(&out[..length], b"tokennoop");
    assert_eq!(router.stats().unwrap().keepalives_sent, 2);
}

#[test]
fn a_refresh_is_asked_for_each_minute_and_retried_with_back_off() {
    let router = router_with(|_| {});
    let asked = play(&router, 0..150 * SECOND, |_| true).times_of(Event::RefreshDue);
    assert_eq!(asked[0], 60 * SECOND);
    for (gap, seconds) in gaps(&asked).into_iter().zip([4, 8, 16, 16, 16]) {
        assert!((seconds * 750 * MS..seconds * 1260 * MS).contains(&gap), "{asked:?}");
    }
    router.update(150 * SECOND, details(0..3, TOKEN)).unwrap();
    assert_eq!(
        play(&router, 150 * SECOND..211 * SECOND, |_| true).times_of(Event::RefreshDue),
        [210 * SECOND]
    );
}

#[test]
fn players_retry_at_different_times() {
    let mut retries: Vec<u64> = (0..20)
        .map(|player| {
            let router = router_with(|config| config.keepalive_interval = None);
            router.update(0, details(0..3, &[player])).unwrap();
            assert_eq!(events(&router, 60 * SECOND), [Event::RefreshDue]);
            router.next_deadline(60 * SECOND).unwrap().unwrap()
        })
        .collect();
    retries.sort();
    assert!(retries[19] - retries[0] > SECOND, "{retries:?}");
}

#[test]
fn refreshes_that_do_not_end_a_silence_slow_down_to_the_interval() {
    let router = router(Rotation::default());
    let mut asked = Vec::new();
    for second in 0..400 {
        let now_us = second * SECOND;
        if play(&router, now_us..now_us + SECOND, |_| false).kinds().contains(&Event::RefreshDue) {
            router.update(now_us + SECOND, details(0..3, TOKEN)).unwrap();
            asked.push(second);
        }
    }
    let gaps = gaps(&asked);
    assert!(asked[0] == 3 && gaps[0] <= 6 && gaps[1] > gaps[0] && gaps.last() == Some(&61), "{asked:?}");
}

#[test]
fn after_ten_minutes_of_sleep_there_is_one_request_one_keepalive_and_a_clean_slate() {
    let router = router(Rotation::default());
    play(&router, 0..5 * SECOND, |to| to != relay(1));
    let woken = 605 * SECOND;
    assert_eq!(events(&router, woken), [Event::RelayUp(relay(1)), Event::RefreshDue]);
    assert_eq!(std::iter::from_fn(|| router.poll_transmit(woken, &mut [0; 99]).unwrap()).take(9).count(), 1);
    let played = play(&router, woken..woken + 300 * MS, |_| true);
    assert_eq!((played.packets_to(relay(1)), played.kinds()), (5, vec![]));
}

#[test]
fn timers_that_are_off_never_fire() {
    let router = router_with(|config| {
        (config.refresh_interval, config.keepalive_interval, config.silence_timeout) = (None, None, None);
    });
    assert_eq!(play(&router, 0..100 * SECOND, |_| false).kinds(), []);
    assert_eq!(router.next_deadline(100 * SECOND).unwrap(), None);
}

#[test]
fn the_budget_slides_and_an_excess_is_reported_sparingly() {
    let router = router_with(|_| {});
    for packet in 0..100 {
        send(&router, packet * MS);
    }
    assert_eq!((router.budget(100 * MS).unwrap(), events(&router, 100 * MS)), (Some(0), vec![]));
    for packet in 100..150 {
        send(&router, packet * MS);
    }
    assert_eq!(events(&router, 150 * MS), [Event::OverRateLimit]);
    assert_eq!(router.stats().unwrap().over_rate_limit, 50);
    assert_eq!(router.budget(SECOND + 9 * MS).unwrap(), Some(10));
}

#[test]
fn our_gateways_budget_is_saved_at_a_steady_rate_and_earned_by_replies() {
    let router = on_our_gateway();
    let budget = |now_us| router.budget(now_us).unwrap().unwrap();
    assert_eq!(budget(0), 4_096);
    (0..4_096).for_each(|_| _ = send(&router, 0));
    assert_eq!((budget(0), events(&router, 0)), (0, vec![]));
    send(&router, 0);
    assert_eq!(events(&router, 0), [Event::OverRateLimit]);
    assert_eq!(budget(SECOND), 500);
    (0..100).for_each(|_| _ = router.incoming(SECOND, relay(0), &mut [0]).unwrap());
    assert_eq!((budget(SECOND), budget(20 * SECOND)), (700, 4_096));
}

#[test]
fn our_gateways_excess_is_what_neither_time_nor_replies_have_paid_for() {
    // In 20 s. The last is past the most that it passes in a second.
    for (per_ms, replies_per_ms, excess) in [(1, 0, 20_000 - 4_096 - 9_999), (2, 1, 0), (10, 5, 40_000)] {
        let router = on_our_gateway();
        for now_us in (0..20_000).map(|tick| tick * MS) {
            (0..per_ms).for_each(|_| _ = send(&router, now_us));
            (0..replies_per_ms).for_each(|_| _ = router.incoming(now_us, relay(0), &mut [0]).unwrap());
        }
        assert_eq!(router.stats().unwrap().over_rate_limit, excess);
        assert_eq!(events(&router, 20 * SECOND).contains(&Event::OverRateLimit), excess > 0);
    }
}

#[test]
fn any_sequence_of_calls_and_times_is_survived() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let router = router_with(|config| config.allow_duplicates = seed % 2 == 0);
        let (mut now_us, mut listed) = (0u64, 0..3);
        for _ in 0..500 {
            now_us = match rng.u32(..1000) {
                0 => u64::MAX - rng.u64(..9),
                1..20 => now_us.saturating_add(rng.u64(..100 * SECOND)),
                20..200 => now_us.saturating_sub(rng.u64(..5 * MS)),
                _ => now_us.saturating_add(rng.u64(..200 * MS)),
            };
            match rng.u32(..100) {
                0..3 => {
                    listed = rng.usize(..4)..rng.usize(4..=64);
                    router.update(now_us, details(listed.clone(), TOKEN)).unwrap();
                }
                3 => router.network_changed(now_us).unwrap(),
                10..13 => router.acks_stalled(now_us).unwrap(),
                4 if seed % 3 == 0 => router.set_policy(now_us, Box::new(Rotation::default())).unwrap(),
                5..10 => router.send_failed(now_us, relay(rng.usize(..9))).unwrap(),
                13..40 => drop(router.incoming(now_us, relay(rng.usize(..9)), &mut [0]).unwrap()),
                40..50 => {
                    drop((events(&router, now_us), router.poll_transmit(now_us, &mut [0; 99]).unwrap()))
                }
                _ => assert!(
                    Vec::from_iter(listed.clone().map(relay)).contains(&send(&router, now_us)),
                    "seed {seed}"
                ),
            }
            assert!(router.next_deadline(now_us).unwrap().is_none_or(|deadline| deadline >= now_us));
        }
    }
}

#[test]
fn a_time_from_another_clock_stops_no_timer() {
    for (far_us, resets) in [3_600 * SECOND, 1_800_000_000 * SECOND, u64::MAX]
        .into_iter()
        .flat_map(|us| [(us, false), (us, true)])
    {
        let router = router_with(|_| {});
        send(&router, far_us);
        if resets {
            router.reset().unwrap();
        }
        play_idle(&router, SECOND..2 * SECOND);
        router.update(2 * SECOND, details(0..3, TOKEN)).unwrap();
        let to = send(&router, 2 * SECOND);
        router.incoming(2 * SECOND, to, &mut [0]).unwrap();
        assert_eq!(router.next_deadline(2 * SECOND).unwrap(), Some(14 * SECOND), "{far_us}");
        assert!(
            router.endpoints().unwrap().iter().any(|endpoint| endpoint.last_heard_us == Some(2 * SECOND))
        );
        assert_eq!(play_idle(&router, 2 * SECOND..15 * SECOND), [14 * SECOND]);
        assert_eq!(
            play(&router, 15 * SECOND..63 * SECOND, |_| true).times_of(Event::RefreshDue),
            [62 * SECOND]
        );
    }
}

/// When the router sent something of its own.
fn play_idle(router: &Router, time: Range<u64>) -> Vec<u64> {
    time.step_by(20_000)
        .filter(|&now_us| router.poll_transmit(now_us, &mut [0; 99]).unwrap().is_some())
        .collect()
}

#[test]
fn calls_that_always_give_time_zero_do_not_move_the_clock() {
    let router = router_with(|_| {});
    let mut asked = Vec::new();
    for second in 0..61 {
        asked.extend(
            play(&router, second * SECOND..(second + 1) * SECOND, |_| true).times_of(Event::RefreshDue),
        );
        (0..3).for_each(|_| _ = router.budget(0).unwrap());
    }
    assert_eq!(asked, [60 * SECOND]);
}

#[test]
fn the_details_state_a_limit_unless_the_config_does() {
    let limit = |stated: &str, configure: fn(&mut RouterConfig)| {
        let json = format!(
            r#"{{"Endpoints":["192.0.2.1:1"],"PlayerGatewayToken":"dA","PacketsPerSecond":{stated}}}"#
        );
        let router = router_with(configure);
        router.update(0, Details::from_json(json.as_bytes(), None).unwrap()).unwrap();
        assert_eq!(router.budget(0).unwrap(), router.info().unwrap().rate_limit);
        router.info().unwrap().rate_limit
    };
    let stated = ["8000", r#""60""#, "1e9", "0", "null", "[]"].map(|stated| limit(stated, |_| {}).unwrap());
    assert_eq!(stated, [8_000, 60, 10_000, 100, 100, 100]);
    assert_eq!(limit("8000", |config| config.rate_limit = Some(300)), Some(300));
    assert_eq!(limit("8000", |config| config.rate_limit = None), None);
}

#[test]
fn a_loop_does_not_spin_while_a_far_jump_of_its_clock_is_unproven() {
    let (router, now_us) = (router_with(|_| {}), 31 * 86_400 * SECOND);
    all_events(&router, now_us);
    assert_eq!(router.next_deadline(now_us).unwrap(), Some(now_us + 100 * MS));
}

#[test]
fn on_our_gateway_a_silence_brings_a_refresh_every_few_seconds_for_a_minute() {
    let (router, mut asked) = (on_our_gateway(), vec![0]);
    for now_us in (0..300 * SECOND).step_by(50_000) {
        send(&router, now_us);
        if events(&router, now_us).contains(&Event::RefreshDue) {
            router.update(now_us, our_details()).unwrap();
            asked.push(now_us);
        }
    }
    let gaps = gaps(&asked);
    assert!(asked[16] > 50 * SECOND && gaps[..16].iter().all(|&gap| gap <= 5_050 * MS), "{asked:?}");
    assert!(gaps.last() > Some(&(45 * SECOND)));
}
