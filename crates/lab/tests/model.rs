//! The gateway's rules and the faults, in virtual time.

use std::net::SocketAddr;

use relaykit_lab::model::{Arrival, Destination, Draw, GameServer, Input, Network, RelayId, State};
use relaykit_lab::{Change, Direction, MS, NetworkConfig, ReplyRule, SECOND};

fn client(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

fn relay(number: usize) -> RelayId {
    RelayId { number, generation: 0 }
}

fn network(config: NetworkConfig) -> Network {
    Network::new(config, Draw::ByTime).unwrap()
}

fn token(network: &Network, player: usize) -> Vec<u8> {
    network.grant(player).unwrap().token
}

fn send(network: &mut Network, now_us: u64, via: usize, datagram: &[u8]) -> Option<Arrival> {
    network.client_sends(now_us, client(1), relay(via), datagram);
    network.poll(now_us)
}

fn replies(network: &mut Network, now_us: u64, count: usize) -> Vec<usize> {
    (0..count).for_each(|_| _ = network.server_sends(now_us, 0, b"state"));
    std::iter::from_fn(|| network.poll(now_us)).map(|arrival| arrival.relay.number).collect()
}

#[test]
fn the_token_names_the_player_and_is_stripped() {
    let mut network = network(NetworkConfig { players: 2, ..Default::default() });
    let token = token(&network, 1);
    assert_eq!(token.len(), 28);
    let arrival = send(&mut network, 0, 2, &[&token[..], b"jump"].concat()).unwrap();
    assert_eq!((arrival.to, &arrival.payload[..]), (Destination::Server { player: 1 }, &b"jump"[..]));
    assert!(send(&mut network, 1, 0, &token).unwrap().payload.is_empty());
    assert_eq!(network.stats().gateway.empty, 1);
}

#[test]
fn wrong_and_short_tokens_are_dropped() {
    let mut network = network(NetworkConfig::default());
    let good = token(&network, 0);
    for byte in 0..28 {
        let mut wrong = good.clone();
        wrong[byte] ^= 1;
        assert!(send(&mut network, 0, 0, &wrong).is_none());
        assert!(send(&mut network, 0, 0, &good[..byte]).is_none());
    }
    assert_eq!(network.stats().gateway.bad_token, 56);
    assert!(replies(&mut network, 0, 1).is_empty());
}

#[test]
fn an_old_token_works_until_it_expires_or_is_retired() {
    let mut network = network(NetworkConfig::default());
    let first = token(&network, 0);
    network.refresh(60 * SECOND);
    let second = token(&network, 0);
    assert!(send(&mut network, 180 * SECOND - 1, 0, &first).is_some());
    assert!(send(&mut network, 180 * SECOND, 0, &first).is_none());
    assert_eq!(network.stats().gateway.expired, 1);
    network.refresh(180 * SECOND);
    let third = token(&network, 0);
    assert!(send(&mut network, 180 * SECOND, 0, &second).is_some());
    network.retire();
    assert!(send(&mut network, 180 * SECOND, 0, &second).is_none());
    assert!(send(&mut network, 180 * SECOND, 0, &third).is_some());
}

#[test]
fn a_token_passes_100_packets_a_second_over_all_relays() {
    for (rate, passed) in [(100, 500), (125, 500), (60, 300)] {
        let mut network = network(NetworkConfig::default());
        let token = token(&network, 0);
        for n in 0..5 * rate {
            send(&mut network, n * SECOND / rate, n as usize % 3, &token);
        }
        let stats = network.stats().gateway;
        assert_eq!((stats.delivered, stats.throttled), (passed, 5 * rate - passed));
    }
}

#[test]
fn replies_rotate_over_the_last_second_then_keep_to_the_last_relay_then_stop() {
    let mut network = network(NetworkConfig::default());
    let token = token(&network, 0);
    for (at_ms, via) in [(0, 2), (100, 0), (200, 1)] {
        send(&mut network, at_ms * MS, via, &token);
    }
    assert_eq!(replies(&mut network, 999 * MS, 6), [0, 1, 2, 0, 1, 2]);
    assert_eq!(replies(&mut network, 1_000 * MS, 4), [0, 1, 0, 1]);
    for at_ms in [25_000, 50_000, 60_199] {
        assert_eq!(replies(&mut network, at_ms * MS, 2), [1, 1]);
    }
    assert!(replies(&mut network, 60_200 * MS, 2).is_empty());
    assert_eq!(network.stats().gateway.no_path, 2);
}

#[test]
fn a_path_closes_after_30_s_without_a_packet_in_either_direction() {
    let mut network = network(NetworkConfig::default());
    let token = token(&network, 0);
    send(&mut network, 0, 1, &token);
    assert!(replies(&mut network, 30 * SECOND, 1).is_empty());
    assert!(replies(&mut network, 31 * SECOND, 1).is_empty(), "only the client opens it");

    send(&mut network, 40 * SECOND, 1, &token);
    assert_eq!(replies(&mut network, 41 * SECOND, 1), [1]);
    assert_eq!(replies(&mut network, 71 * SECOND - 1, 1), [1]);

    send(&mut network, 100 * SECOND, 1, &token);
    assert_eq!(replies(&mut network, 101 * SECOND, 1), [1]);
    assert!(replies(&mut network, 131 * SECOND, 1).is_empty());
    assert_eq!(network.stats().gateway.no_path, 3);
}

#[test]
fn direct_mode_has_no_path_to_close() {
    let mut network = network(NetworkConfig { direct: true, ..Default::default() });
    send(&mut network, 0, 0, b"hello");
    assert_eq!(replies(&mut network, 45 * SECOND, 1), [0]);
}

#[test]
fn the_latest_rule_follows_the_client() {
    let mut network = network(NetworkConfig { reply_rule: ReplyRule::Latest, ..Default::default() });
    let token = token(&network, 0);
    for via in [2, 0, 1] {
        send(&mut network, 0, via, &token);
        assert_eq!(replies(&mut network, 0, 2), [via, via]);
    }
}

#[test]
fn each_relay_keeps_the_first_address_that_it_saw() {
    let mut network = network(NetworkConfig { reply_rule: ReplyRule::Latest, ..Default::default() });
    let token = token(&network, 0);
    for (from, via, replied_to) in [(1, 0, 1), (2, 0, 1), (2, 1, 2)] {
        network.client_sends(0, client(from), relay(via), &token);
        network.poll(0).unwrap();
        network.server_sends(0, 0, b"state");
        assert_eq!(network.poll(0).unwrap().to, Destination::Client(client(replied_to)));
    }
    assert_eq!(network.stats().gateway.address_changed, 1);
}

#[test]
fn a_replaced_relay_serves_until_it_is_retired() {
    let mut network = network(NetworkConfig::default());
    let token = token(&network, 0);
    let successor = network.replace(0).unwrap();
    assert_eq!(network.listed().next(), Some(successor));
    assert!(send(&mut network, 0, 0, &token).is_some());
    network.retire();
    assert!(send(&mut network, 0, 0, &token).is_none());
    assert!(replies(&mut network, 0, 1).is_empty());
}

#[test]
fn a_fault_hits_only_its_relay_and_direction() {
    let mut network = network(NetworkConfig::default());
    let token = token(&network, 0);
    network.change(0, Direction::Down, Change::Kill).unwrap();
    network.change(1, Direction::Up, Change::Kill).unwrap();
    let passed = [0, 1, 2].map(|via| send(&mut network, 0, via, &token).is_some());
    assert_eq!(passed, [true, false, true]);
    assert_eq!(replies(&mut network, 0, 4), [2, 2]);
    network.change(0, Direction::Both, Change::Revive).unwrap();
    assert_eq!(replies(&mut network, 0, 2), [0, 2]);
}

/// The delay of each packet sent directly at these times, or None where it was lost.
fn delays(seed: u64, changes: &[Change], times_us: impl Iterator<Item = u64>) -> Vec<Option<u64>> {
    let mut network = network(NetworkConfig { direct: true, seed, ..Default::default() });
    changes.iter().for_each(|change| network.change(0, Direction::Up, *change).unwrap());
    let delay = |now_us| {
        network.client_sends(now_us, client(1), relay(0), b"input");
        network.poll(u64::MAX).map(|arrival| arrival.at_us - now_us)
    };
    times_us.map(delay).collect()
}

#[test]
fn loss_delay_and_jitter_are_as_ordered() {
    let changes = [Change::Loss(0.3), Change::DelayUs(20 * MS), Change::JitterUs(2 * MS)];
    let arrived: Vec<u64> = delays(1, &changes, (0..20_000).map(|n| n * MS)).into_iter().flatten().collect();
    assert!(arrived.len().abs_diff(14_000) < 200, "{}", arrived.len());
    assert!(arrived.iter().all(|delay| (20 * MS..=22 * MS).contains(delay)));
    assert!((arrived.iter().sum::<u64>() / arrived.len() as u64).abs_diff(21 * MS) < 20);
}

#[test]
fn bursts_have_the_ordered_share_and_length() {
    let fates = delays(1, &[Change::Burst { share: 0.2, mean_us: 50 * MS }], (0..200_000).map(|n| n * MS));
    let lost = fates.iter().filter(|fate| fate.is_none()).count();
    let bursts = fates.split(Option::is_some).filter(|run| !run.is_empty()).count();
    assert!(lost.abs_diff(40_000) < 3_000, "{lost}");
    assert!((lost / bursts).abs_diff(50) <= 3, "{lost} in {bursts}");
}

#[test]
fn a_fate_depends_on_the_seed_and_not_on_other_traffic() {
    let changes = [Change::Loss(0.3), Change::JitterUs(MS), Change::Burst { share: 0.1, mean_us: 20 * MS }];
    let times = (0..900).map(|n| n * MS);
    let busy: Vec<_> = delays(7, &changes, times.clone()).into_iter().step_by(3).collect();
    assert_eq!(busy, delays(7, &changes, times.clone().step_by(3)));
    assert_ne!(busy, delays(8, &changes, times.step_by(3)));
}

#[test]
fn direct_mode_holds_256_clients_and_reuses_idle_places() {
    let mut network = network(NetworkConfig { direct: true, ..Default::default() });
    let mut join = |now_us, port| {
        network.client_sends(now_us, client(port), relay(0), b"hello");
        network.poll(now_us).map(|arrival| arrival.to)
    };
    (0..256).for_each(|n| assert_eq!(join(0, n), Some(Destination::Server { player: n.into() })));
    assert_eq!(join(SECOND, 999), None);
    assert_eq!(join(60 * SECOND, 999), Some(Destination::Server { player: 0 }));
}

#[test]
fn bad_changes_are_refused_with_the_cause() {
    let mut network = network(NetworkConfig::default());
    for (relay, change, cause) in [
        (3, Change::Kill, "relay number must be from 0 to 2"),
        (0, Change::Loss(f64::NAN), "loss"),
        (0, Change::DelayUs(u64::MAX), "delay"),
        (0, Change::Burst { share: 0.5, mean_us: 0 }, "burst"),
    ] {
        let error = network.change(relay, Direction::Both, change).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_game_counts_each_input_once_in_any_order() {
    let mut server = GameServer::default();
    assert_eq!(server.tick(0, 0), None);
    for (at_us, sequence, new) in [(10, 1, true), (20, 4, true), (70, 2, true), (500, 4, false)] {
        assert_eq!(server.receive(at_us, 0, &Input { sequence, sent_us: 100 + sequence }.to_bytes()), new);
    }
    assert!(!server.receive(600, 0, b""));
    let state = server.tick(620, 0).unwrap();
    let fields: Vec<u8> = [1, 3, 50, 4, 104, 600, 0b1101].into_iter().flat_map(u64::to_le_bytes).collect();
    assert_eq!(state.to_bytes()[..], fields);
    assert_eq!(State::from_bytes(&fields), Some(state));
    assert_eq!(server.tick(600 + 60 * SECOND, 0), None);
}
