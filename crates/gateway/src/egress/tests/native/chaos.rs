//! Random networks, in which the promises must hold whatever happens.

use super::*;

fn random_leg(random: &mut fastrand::Rng) -> Leg {
    let mut sometimes = |most: f64| if random.bool() { random.f64() * most } else { 0.0 };
    let (loss, duplication, jitter_us) = (sometimes(0.25), sometimes(0.3), sometimes(60_000.0) as u64);
    Leg { dead: random.u8(..5) == 0, delay_us: random.u64(MS..120 * MS), jitter_us, loss, duplication }
}

/// With `clean` legs, nothing but a dead relay or a dead network loses a packet.
fn play(seed: u64, clean: bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    let relays = random.usize(1..=4);
    let settings =
        format!("native = {{ ring_packets = {}, critical_packets = 100 }}", 1 << random.u32(5..=10));
    let mut game = Match::new(seed, &vec![20; relays], &settings);
    game.class_of = |number| [CRITICAL, NORMAL, DROPPABLE, NORMAL, NORMAL, NORMAL, NORMAL][number % 7];
    let mut config = RouterConfig::default();
    config.redundant = random.u8(..4) == 0;
    game.join(0, config, [5, 20, 30, 60][random.usize(..4)]);
    if random.u8(..3) > 0 {
        let client = &mut game.clients[0];
        (client.inputs.len, client.replies.len) =
            [(200, 200), (1_200, 1_300), (3_000, 3_000)][random.usize(..3)];
    }
    game.play(1_000);

    for _ in 0..8 {
        match random.u8(..16) {
            0 => game.restart_egress(),
            1 | 2 => game.roam(0),
            3 => game.refresh(0, 0..relays),
            4..=6 => {
                game.clients[0].online = false;
                game.play([400, 3_000, 16_000][random.usize(..3)] + random.u64(..1_000));
                game.clients[0].online = true;
            }
            _ if clean => {
                let relay = &mut game.net.relays[random.usize(..relays)];
                (relay.up.dead, relay.down.dead) = (random.bool(), random.bool());
            }
            _ => {
                game.net.relays[random.usize(..relays)] =
                    Relay { up: random_leg(&mut random), down: random_leg(&mut random) }
            }
        }
        game.play(random.u64(if clean { 1_000 } else { 0 }..2_000));
    }
    // One last session, on a network that has healed.
    game.net.relays.iter_mut().for_each(|relay| relay.change(|leg| (leg.dead, leg.loss) = (false, 0.0)));
    // Reordering of over 20 ms passes for loss, which slows a backlog of large packets down to a few a round trip.
    if game.clients[0].replies.len > 200 {
        game.net
            .relays
            .iter_mut()
            .for_each(|relay| relay.change(|leg| leg.jitter_us = leg.jitter_us.min(10 * MS)));
    }
    game.play(6_000);
    game.finish(6_000);

    let client = &game.clients[0];
    let Client { inputs, replies, .. } = client;
    let last_sent = |stream: &Stream| stream.sent.iter().rposition(|&(class, _)| class != DROPPABLE).unwrap();
    for stream in [inputs, replies] {
        assert!(!stream.lost().contains(&last_sent(stream)), "seed {seed}: the session did not recover");
    }
    assert_eq!(game.world.egress.stored_bytes(), 0, "seed {seed}");

    // Only a close excuses a critical packet, and only one from before the next session began.
    let closed = client.events.iter().rfind(|(event, _)| matches!(event, Event::Closed(_)));
    let since = closed.map_or(0, |&(_, closed_us)| {
        replies
            .arrived
            .iter()
            .filter(|&&(_, at_us)| at_us > closed_us)
            .map(|&(number, _)| number)
            .min()
            .unwrap()
    });
    let lost: Vec<_> = replies.lost().into_iter().filter(|&number| number >= since).collect();
    assert!(lost.iter().all(|&number| replies.sent[number].0 != CRITICAL), "seed {seed}: {lost:?}");
    if closed.is_none() {
        let (missed, lost) = (client.router.stats().unwrap().packets_missed, replies.lost_of(NORMAL) as u64);
        assert!(
            if clean { missed == lost } else { missed <= lost },
            "seed {seed}: {missed} told, {lost} lost"
        );
        assert_eq!(client.ports.len(), 1, "seed {seed}");
    }
}

#[test]
fn the_promises_hold_on_random_networks() {
    (0..40).for_each(|seed| play(seed, seed % 2 == 0));
}

#[test]
#[ignore = "too slow unless optimised; scripts/checks/soak runs it"]
fn the_promises_hold_on_many_more() {
    (40..1_000).for_each(|seed| play(seed, seed % 2 == 0));
}
