//! What a plain session sends of its own.

use relaykit::{ConnectionState, Incoming, Reason};

use super::world::{Loop, World};
use super::*;

const KEEPALIVE: &[u8] = b"\x0d\0\0\0relaykit";
const GOODBYE: &[u8] = b"\x0d\0\0\0relaybye\x01";

/// The payloads that the router sends in that time, each with its second.
fn own_packets(router: &Router, seconds: Range<u64>) -> Vec<(u64, Vec<u8>)> {
    let mut out = [0; 99];
    let mut poll = |now_us| {
        let length = router.poll_transmit(now_us, &mut out).unwrap()?.length;
        Some((now_us / SECOND, out[..length].strip_prefix(TOKEN).unwrap().to_vec()))
    };
    (seconds.start * SECOND..seconds.end * SECOND).step_by(100_000).filter_map(&mut poll).collect()
}

fn each(seconds: &[u64], payload: &[u8]) -> Vec<(u64, Vec<u8>)> {
    seconds.iter().map(|&second| (second, payload.to_vec())).collect()
}

#[test]
fn keepalives_follow_the_games_first_packet_and_are_rarer_on_gamelift() {
    for (router, seconds) in
        [(router_with(|_| {}), &[112, 124][..]), (on_our_gateway(), &[105, 110, 115, 120, 125])]
    {
        router.network_changed(0).unwrap();
        assert_eq!(own_packets(&router, 0..100), []);
        let to = send(&router, 100 * SECOND);
        router.incoming(100 * SECOND + 80 * MS, to, &mut [0]).unwrap();
        assert_eq!(own_packets(&router, 101..130), each(seconds, KEEPALIVE));
        assert_eq!(router.stats().unwrap().keepalives_sent, seconds.len() as u64);
    }
}

#[test]
fn the_games_own_payload_goes_every_five_seconds_from_the_start() {
    for router in [router_with(|_| {}), on_our_gateway()] {
        router.set_keepalive_payload(b"noop").unwrap();
        assert_eq!(own_packets(&router, 0..11), each(&[5, 10], b"noop"));
    }
}

#[test]
fn direct_mode_has_no_keepalives_and_no_path_to_close() {
    let router = Router::new(RouterConfig::default()).unwrap();
    router.update(0, details(0..1, b"")).unwrap();
    play(&router, 0..SECOND, |_| true);
    assert_eq!(own_packets(&router, 1..100), []);
    assert_eq!(router.status(100 * SECOND).unwrap().reason, None);
    router.close(100 * SECOND).unwrap();
    assert_eq!(own_packets(&router, 100..101), []);
}

#[test]
fn an_idle_players_server_on_gamelift_gets_a_packet_in_twelve_seconds_at_most() {
    for (server_tick_us, dead) in [None, Some(20 * MS)].into_iter().flat_map(|it| [(it, None), (it, Some(0))])
    {
        let mut world = World::new(false);
        dead.inspect(|&relay| world.kill(relay));
        world.run(Loop::Playing, 10 * SECOND);
        world.server_tick_us = server_tick_us;
        world.run(Loop::Listening, SECOND);
        world.at_server.clear();
        world.run(Loop::Listening, 300 * SECOND);

        let (times, payloads): (Vec<_>, Vec<_>) = world.at_server.into_iter().unzip();
        let case = format!("server's tick {server_tick_us:?}, dead {dead:?}: {times:?}");
        assert!((10..=26).contains(&times.len()), "{case}");
        assert!(payloads.iter().all(|payload| payload == KEEPALIVE), "{case}");
        assert!(gaps(&times).into_iter().all(|gap_us| gap_us < 30 * SECOND), "the path closed: {case}");
    }
}

#[test]
fn a_listener_on_gamelift_leaves_a_dead_relay_within_two_of_the_usual_intervals() {
    let gaps_us = (0..24).map(|second| {
        let mut world = World::new(false);
        world.run(Loop::Playing, 5 * SECOND);
        world.run(Loop::Listening, (2 + second) * SECOND);
        world.kill_relay_in_use();
        world.run(Loop::Listening, 60 * SECOND);
        world.longest_gap_us(5 * SECOND)
    });
    let longest_us = gaps_us.max().unwrap();
    assert!((SECOND..10_200 * MS).contains(&longest_us), "{longest_us}");
}

#[test]
fn the_search_for_a_server_that_has_only_stopped_ends() {
    let router = router_with(|_| {});
    let to = send(&router, 0);
    router.incoming(7 * SECOND, to, &mut [0]).unwrap();
    assert_eq!(own_packets(&router, 7..60), each(&[9, 14, 19, 24, 29, 34, 46, 58], KEEPALIVE));
}

#[test]
fn a_path_that_nothing_kept_open_is_named_until_the_next_packet() {
    // The server's packets keep GameLift's path open, but not for ever.
    for (is_ours, is_streaming, closes) in [(false, false, 30), (false, true, 60), (true, false, 60)] {
        let router = router_with(|config| config.keepalive_interval = None);
        router.update(0, if is_ours { our_details() } else { details(0..3, TOKEN) }).unwrap();
        play(&router, 0..1, |_| true);
        let is_idle = |&second: &u64| {
            if is_streaming {
                router.incoming(second * SECOND, relay(0), &mut [0]).unwrap();
            }
            router.status(second * SECOND).unwrap().reason == Some(Reason::PathIdle)
        };
        assert_eq!((1..100).find(is_idle), Some(closes));
        assert_eq!(router.status(99 * SECOND).unwrap().state, ConnectionState::Reconnecting);
        send(&router, 100 * SECOND);
        let status = router.status(100 * SECOND).unwrap();
        assert_eq!((status.state, status.reason), (ConnectionState::Connected, None));
    }
}

#[test]
fn only_our_gateway_gets_a_goodbye_and_only_one_after_play() {
    for (router, expected) in [(on_our_gateway(), each(&[2], GOODBYE)), (router_with(|_| {}), vec![])] {
        router.close(0).unwrap();
        assert_eq!(own_packets(&router, 0..1), []);
        play(&router, SECOND..2 * SECOND, |_| true);
        router.close(2 * SECOND).unwrap();
        assert_eq!(own_packets(&router, 2..30), expected);
        router.close(30 * SECOND).unwrap();
        assert_eq!(own_packets(&router, 30..31), []);
    }
}

#[test]
fn a_packet_after_closing_takes_the_goodbye_back() {
    let router = on_our_gateway();
    send(&router, 0);
    router.close(0).unwrap();
    send(&router, 0);
    assert_eq!(own_packets(&router, 0..1), []);
}

#[test]
fn the_echo_of_a_keepalive_is_not_the_servers_answer() {
    let router = on_our_gateway();
    let to = send(&router, 0);
    assert_eq!(router.incoming(MS, to, &mut KEEPALIVE.to_vec()).unwrap(), Incoming::Consumed);
    assert_eq!(router.status(MS).unwrap().state, ConnectionState::Connecting);
}
