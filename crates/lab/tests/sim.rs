//! Whole matches with the library's router, in virtual time.

use relaykit::policy::{Fallback, Policy, Rotation};
use relaykit::{Router, RouterConfig};
use relaykit_lab::sim::{Fate, Fault, Flap, Kind, Outcome, Pace, Packet, Scenario, Target, play};
use relaykit_lab::{Change, Direction, MS, ReplyRule, SECOND, Trace};

fn run<P: Policy + Default + 'static>(scenario: &Scenario, seed: u64) -> Outcome {
    let router = Router::new(RouterConfig::default()).unwrap();
    router.set_policy(0, Box::new(P::default())).unwrap();
    play(scenario, seed, &router).unwrap()
}

fn with_faults(faults: &[Fault]) -> Scenario {
    Scenario { faults: faults.to_vec(), fault_phase_us: 0, ..Scenario::default() }
}

/// Compares the means of 20 seeds with a separate model's inputs lost, replies lost and longest gap in ms.
fn reproduces<P: Policy + Default + 'static>(column: [[f64; 3]; 6]) {
    let mut misses = Vec::new();
    for (name, expected) in Scenario::BUILT_IN.into_iter().zip(column) {
        let outcomes: Vec<_> =
            (0..20).map(|seed| run::<P>(&Scenario::built_in(name).unwrap(), seed)).collect();
        let mean = |of: fn(&Outcome) -> u64| outcomes.iter().map(of).sum::<u64>() as f64 / 20.0;
        let found = [mean(|o| o.inputs.lost), mean(|o| o.replies.lost), mean(Outcome::longest_gap_us) / 1e3];
        println!("{name:9} {found:.1?}, expected {expected:?}");
        let close = |n: usize, slack: f64| (found[n] - expected[n]).abs() <= slack.max(0.15 * expected[n]);
        // A gap grows in steps of one packet interval, so that is its slack.
        let interval_ms = 20_000.0 / mean(|o| o.inputs.sent);
        if !(close(0, 3.0) && close(1, 3.0) && close(2, interval_ms)) {
            misses.push(name);
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}

#[test]
fn fallback_reproduces_its_reference_figures() {
    reproduces::<Fallback>([
        [11.0, 11.0, 37.0],
        [121.0, 123.0, 2058.0],
        [181.0, 182.0, 108.0],
        [241.0, 243.0, 4059.0],
        [362.0, 368.0, 2066.0],
        [10.0, 10.0, 2203.0],
    ]);
}

#[test]
fn rotation_reproduces_its_reference_figures() {
    reproduces::<Rotation>([
        [11.0, 11.0, 37.0],
        [102.0, 20.0, 35.0],
        [58.0, 60.0, 35.0],
        [209.0, 40.0, 54.0],
        [158.0, 62.0, 44.0],
        [9.0, 1.0, 532.0],
    ]);
}

#[test]
fn a_seed_gives_one_outcome() {
    let scenario = with_faults(&[Fault::new(Target::All, Change::Kill, SECOND, 15 * SECOND)]);
    assert!(run::<Rotation>(&scenario, 5) == run::<Rotation>(&scenario, 5));
    assert!(run::<Rotation>(&scenario, 5) != run::<Rotation>(&scenario, 6));
}

#[test]
fn policies_meet_the_same_network() {
    let scenario = with_faults(&[Fault::new(Target::All, Change::Loss(0.2), 0, 20 * SECOND)]);
    let (fallback, rotation) = (run::<Fallback>(&scenario, 3), run::<Rotation>(&scenario, 3));
    let choice = |packet: &Packet| (packet.sent_us, packet.relay, matches!(packet.kind, Kind::Reply(_)));
    let twin =
        |packet| Some((packet, rotation.packets.iter().find(|other| choice(other) == choice(packet))?));
    let twins: Vec<_> = fallback.packets.iter().filter_map(twin).collect();
    assert!(twins.len() > 500 && twins.iter().all(|(one, other)| one.fate == other.fate));
}

#[test]
fn rates_change_in_mid_match_and_silence_is_no_gap() {
    let client = Pace::steady(10.0).then(5 * SECOND, 0.0).then(15 * SECOND, 90.0);
    let outcome = run::<Rotation>(&Scenario { client, drift_ppm: 50_000.0, ..Scenario::default() }, 1);
    assert_eq!((outcome.inputs.sent, outcome.lost()), (50 + 450, 0));
    assert!((1250..=1260).contains(&outcome.replies.sent), "{}", outcome.replies.sent);
    assert!(outcome.longest_gap_us() <= 102 * MS);
}

#[test]
fn keepalives_and_refreshes_carry_a_quiet_client_past_every_timeout() {
    let (client, server) = (Pace::steady(1.0).then(SECOND, 0.0), Pace::steady(2.0));
    let outcome =
        run::<Fallback>(&Scenario { client, server, duration_us: 400 * SECOND, ..Scenario::default() }, 1);
    assert_eq!((outcome.lost(), outcome.refreshes), (0, 6));
    assert!(outcome.replies.sent > 790 && outcome.packets.iter().any(|packet| packet.kind == Kind::Upkeep));
}

#[test]
fn a_fast_client_is_throttled() {
    let outcome = run::<Rotation>(&Scenario { client: Pace::steady(128.0), ..Scenario::default() }, 1);
    assert!(outcome.throttled.abs_diff(28 * 20) <= 20, "{}", outcome.throttled);
    assert_eq!(outcome.inputs.lost, outcome.throttled);
}

#[test]
fn a_one_way_flapping_fault_loses_just_what_it_strikes() {
    let flap = Some(Flap { bad_us: 300 * MS, good_us: 700 * MS });
    let fault = Fault::new(Target::Relay(1), Change::Kill, 2 * SECOND, 2_100 * MS);
    let outcome = run::<Rotation>(&with_faults(&[Fault { direction: Direction::Down, flap, ..fault }]), 1);
    let spells: Vec<_> = outcome.strikes.iter().flat_map(|strike| strike.spells_us()).collect();
    assert_eq!(spells, [2_000 * MS..2_300 * MS, 3_000 * MS..3_300 * MS, 4_000 * MS..4_100 * MS]);
    assert!(outcome.replies.lost > 10);
    for packet in outcome.packets {
        let exposed = packet.relay == 1 && matches!(packet.kind, Kind::Reply(_));
        assert_eq!(
            packet.fate == Fate::Lost,
            exposed && spells.iter().any(|spell| spell.contains(&packet.sent_us))
        );
    }
}

#[test]
fn aimed_faults_follow_the_client() {
    let dead = |target, start| Fault::new(target, Change::Kill, start * SECOND, 3 * SECOND);
    let scenario =
        with_faults(&[dead(Target::InUse, 1), dead(Target::InUse, 6), dead(Target::AfterInUse(2), 12)]);
    let outcome = run::<Fallback>(&Scenario { reply_rule: ReplyRule::Latest, ..scenario }, 1);
    assert_eq!(
        outcome.strikes.iter().flat_map(|strike| strike.relays.clone()).collect::<Vec<_>>(),
        [0, 1, 0]
    );
}

#[test]
fn an_outage_outlives_a_fault_within_it_and_is_a_gap_to_the_end() {
    let outer = Fault::new(Target::All, Change::Kill, 10 * SECOND, 60 * SECOND);
    let outcome = run::<Rotation>(&with_faults(&[outer, Fault { length_us: SECOND, ..outer }]), 1);
    assert_eq!(outcome.inputs.lost, 600);
    assert!(outcome.longest_gap_us().abs_diff(10 * SECOND) < 20 * MS);
}

#[test]
fn a_bad_scenario_is_refused_with_the_cause() {
    let router = Router::new(RouterConfig::default()).unwrap();
    let fault = Fault::new(Target::Relay(0), Change::Kill, 0, SECOND);
    for (scenario, cause) in [
        (Scenario { relays: Vec::new(), ..Scenario::default() }, "number of relays"),
        (Scenario { duration_us: u64::MAX, ..Scenario::default() }, "duration"),
        (Scenario { server: Pace::steady(f64::NAN), ..Scenario::default() }, "packets a second"),
        (Scenario { client: Pace::steady(1.0).then(9, 2.0).then(8, 3.0), ..Scenario::default() }, "order"),
        (with_faults(&[Fault { target: Target::Relay(3), ..fault }]), "fault's relay"),
        (with_faults(&[Fault { flap: Some(Flap { bad_us: 0, good_us: 0 }), ..fault }]), "flap"),
    ] {
        let error = play(&scenario, 1, &router).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn jitter_reorders_a_ticks_packets_unless_the_path_keeps_their_order() {
    let mut scenario = Scenario { server: Pace::ticks(30.0, 3), ..Scenario::default() };
    let outcome = run::<Fallback>(&scenario, 1);
    assert!(outcome.replies.overtaken > 400 && outcome.inputs.overtaken == 0);
    scenario.relays[0].keeps_order = true;
    assert_eq!(run::<Fallback>(&scenario, 1).overtaken(), 0);
}

#[test]
fn turns_over_unequal_relays_show_as_overtaken_packets_and_added_delay() {
    let outcome = run::<Rotation>(&Scenario::built_in("uneven").unwrap(), 1);
    // Each third packet takes the slowest relay. The mean delay is 38.3 ms each way, and the best 20.
    assert!(outcome.overtaken().abs_diff(outcome.sent() / 3) < 10);
    assert!(outcome.added_us.abs_diff(36_667) < 200, "{}", outcome.added_us);
}

#[test]
fn a_game_with_frames_sends_only_at_their_times() {
    let scenario = Scenario { client: Pace::ticks(45.0, 2), frame_rate: Some(20.0), ..Scenario::default() };
    let outcome = run::<Fallback>(&scenario, 1);
    let inputs = outcome.packets.iter().filter(|packet| matches!(packet.kind, Kind::Input(_)));
    let mut times: Vec<_> = inputs.map(|packet| packet.sent_us).collect();
    assert_eq!((times.len(), outcome.replies.lost), (1_800, 0));
    times.dedup();
    assert!(times[..400].windows(2).all(|pair| (pair[1] - pair[0]).abs_diff(50 * MS) <= 1));
}

#[test]
fn a_thin_link_fills_its_buffer_and_drops_the_rest() {
    let mut scenario = Scenario::default();
    // With their headers, the replies come to 480 kbit/s.
    scenario.server.packet_bytes = 972;
    (scenario.link.bits_per_second, scenario.link.buffer_us) = (Some(240_000), 500 * MS);
    let Outcome { inputs, replies, .. } = run::<Fallback>(&scenario, 1);
    assert!(inputs.lost == 0 && replies.lost.abs_diff(600 - 15) <= 3, "{replies:?}");
    assert!((500 * MS..560 * MS).contains(&replies.mean_delay_us), "{replies:?}");
}

#[test]
fn a_trace_stalls_every_relay_and_keeps_order() {
    let mut scenario = Scenario::default();
    let samples = (0..100).map(|nth| (nth * 100 * MS, if nth == 30 { SECOND } else { 20 * MS }));
    scenario.link.trace = Some(Trace::new(samples.collect()).unwrap());
    scenario.relays.iter_mut().for_each(|relay| relay.jitter_us = 0);
    let outcome = run::<Rotation>(&scenario, 1);
    assert_eq!((outcome.lost(), outcome.overtaken()), (0, 0));
    assert!(outcome.longest_gap_us().abs_diff(507 * MS) < MS, "{}", outcome.longest_gap_us());
}
