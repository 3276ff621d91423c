//! The default policy, where no whole match is needed.

use relaykit::policy::{Adaptive, Fallback};

use super::*;

/// A server that sends at 50 Hz whatever it hears, by the relay that last got a packet through.
fn stream(router: &Router, time: Range<u64>, passes_up: impl Fn(Addr) -> bool, by: &mut Addr) -> Played {
    let mut played = Played::default();
    for now_us in time.step_by(20_000) {
        let to = send(router, now_us);
        *by = if passes_up(to) { to } else { *by };
        router.incoming(now_us, *by, &mut [0]).unwrap();
        played.sent_to.push((now_us, to));
    }
    played
}

#[test]
fn a_stall_of_acknowledgements_moves_the_traffic_at_once_and_only_once() {
    for router in [router(Adaptive::default()), router(Fallback::default())] {
        let mut by = relay(0);
        stream(&router, 0..SECOND, |_| true, &mut by);
        let broken = by;
        let before = stream(&router, SECOND..1200 * MS, |to| to != broken, &mut by);
        assert_eq!(before.packets_to(broken), 10);

        let mut used = Vec::new();
        for now_us in (1200 * MS..1400 * MS).step_by(20_000) {
            router.acks_stalled(now_us).unwrap();
            used.push(stream(&router, now_us..now_us + 1, |to| to != broken, &mut by).sent_to[0].1);
        }
        used.dedup();
        assert!(used.len() == 1 && used[0] != broken, "{used:?}");
    }
}

#[test]
fn relays_with_no_route_cost_one_packet_each() {
    for (routable, is_answered) in (0..3).flat_map(|number| [(relay(number), true), (relay(number), false)]) {
        for (mode, policy) in [("ordered", Adaptive::default()), ("unordered", Adaptive::unordered())] {
            let router = router(policy);
            let failures = (1..=90).map(|tick| tick * 20 * MS).filter(|&now_us| {
                let to = send(&router, now_us);
                if to != routable {
                    router.send_failed(now_us, to).unwrap();
                } else if is_answered {
                    router.incoming(now_us + MS, to, &mut [0]).unwrap();
                }
                to != routable
            });
            let failures = failures.count();
            assert!(failures <= 3, "{mode}: {failures} with only {routable}, answered: {is_answered}");
        }
    }
}

/// As DDNet loads a map: a window of pieces, each acknowledged, with pauses. Replies follow the latest packet.
#[test]
fn a_download_reports_no_relay_as_down() {
    for seed in 0..10 {
        let (router, mut rng) =
            (router_with(|config| config.rate_limit = None), fastrand::Rng::with_seed(seed));
        let mut now_us = SECOND;
        while now_us < 30 * SECOND {
            let to: Vec<_> = (0..rng.u64(1..40)).map(|nth| send(&router, now_us + 50 * nth)).collect();
            now_us += 40 * MS + 10 * MS * (0..3).position(|number| relay(number) == to[0]).unwrap() as u64;
            now_us += if rng.u32(..20) == 0 { rng.u64(..SECOND) } else { 0 };
            to.iter().for_each(|&from| _ = router.incoming(now_us, from, &mut [0]).unwrap());
            assert_eq!(events(&router, now_us), [], "seed {seed}");
        }
    }
}
