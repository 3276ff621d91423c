//! Which address the game server sees for whom, across sessions and restarts, and who is kept out.

use super::*;

const OPEN_DOORS: &str = "admission.total = { per_second = 100000, burst = 100000 }\n";

impl World {
    #[track_caller]
    fn source_of(&mut self, player: Player) -> SocketAddr {
        self.send(player, b"").unwrap();
        let handle = self.handles[&player.claims.session];
        self.egress.replies(handle).map(|it| it.shard.sessions[it.slot].source).unwrap()
    }
}

#[test]
fn after_a_restart_everybody_has_the_same_address_and_newcomers_have_nobodys() {
    for network in ["", "sessions.source_network = '127.64.0.0/10'"] {
        let mut world = World::new(&format!("{OPEN_DOORS}{network}"));
        world.host.borrow_mut().ports = 12_000;
        let before: Vec<_> = (0..5_000).map(|number| world.source_of(player(number))).collect();
        assert_eq!(world.restart(), 0);
        let newcomers: BTreeSet<_> = (5_000..6_000).map(|number| world.source_of(player(number))).collect();
        assert!(before.iter().all(|source| !newcomers.contains(source)));

        // The default rates must do.
        world.restart();
        world.config = config(network);
        let after: Vec<_> =
            (0..5_000).map(|number| world.source_of(player(number).at("127.9.9.9:1"))).collect();
        assert!(after == before);
    }
}

#[test]
fn a_restart_keeps_the_places_of_those_who_were_playing_for_ten_seconds() {
    let mut world = World::new("sessions.max = 3");
    world.send(player(0), b"").unwrap();
    world.wait(60_000);
    [1, 2].into_iter().for_each(|number| world.send(player(number), b"").unwrap());
    world.restart();
    let outcomes = [3, 4, 0, 1].map(|number| world.send(player(number), b""));
    assert_eq!(outcomes, [Ok(()), Err(Reason::SessionsFull), Err(Reason::SessionsFull), Ok(())]);
    world.wait(10_000);
    assert_eq!(world.send(player(4), b""), Ok(()));
}

#[test]
fn an_address_is_kept_from_other_servers_players_too_while_there_are_others() {
    let mut world = World::new("");
    world.host.borrow_mut().ports = 1_000;
    let before: Vec<_> = (0..200).map(|number| world.source_of(player(number))).collect();
    world.restart();
    for number in 200..400 {
        let claims = Claims::plain(&number.to_string(), addr("10.0.0.6:7777"), 0, u32::MAX);
        assert!(!before.contains(&world.source_of(Player { claims, ..player(number) })));
    }
}

#[test]
fn a_player_who_timed_out_gets_the_resting_address_back_and_then_nothing_is_left() {
    let mut world = World::new("");
    let source = world.source_of(player(1));
    world.wait(119_000);
    assert_eq!((world.egress.sessions(), world.source_of(player(1))), (0, source));
    world.wait(121_000);
    assert_eq!((world.egress.weight(), world.stored.lock().clone()), (0, vec![record::VACANT]));
    assert_ne!(world.source_of(player(1)), source);
}

#[test]
fn a_port_that_another_program_has_taken_is_waited_for_and_then_given_up_but_still_rests() {
    let mut world = World::new("");
    let old = world.source_of(player(1));
    world.restart();
    world.host.borrow_mut().ports_in_use.insert(old.port());
    assert_eq!(world.send(player(1), b""), Err(Reason::NoSocket));
    world.wait(300);
    let new = world.source_of(player(1));
    world.host.borrow_mut().ports_in_use.remove(&old.port());
    world.restart();
    assert!(new != old && world.source_of(player(1)) == new);
    assert!(world.egress.registry.lock().clash(old, player(1).claims.server) == registry::Clash::SameServer);
}

#[test]
fn any_flipped_bit_costs_one_record_and_is_counted_once() {
    for bit in 0..8 * RECORD_LEN {
        let mut world = World::new("");
        let [first, second] = [1, 2].map(|number| world.source_of(player(number)));
        world.stored.lock()[0][bit / 8] ^= 1 << (bit % 8);
        assert_eq!([world.restart(), world.restart()], [1, 0]);
        assert!(world.source_of(player(1)) != first && world.source_of(player(2)) == second);
    }
}

#[test]
fn a_players_ip_address_follows_from_the_id_alone() {
    let ip = |network: &str, id: &str, server: &str| {
        config(&format!("sessions.source_network = '{network}'"))
            .sessions
            .source_ip(PlayerHash::of(id), addr(server))
            .map(|ip| ip.to_string())
    };
    // Game servers store these in their ban lists, so they must never change.
    for (network, server, expected) in [
        ("127.64.0.0/10", "127.0.0.1:1", "127.87.225.6"),
        ("127.64.0.0/10", "127.0.0.2:2", "127.87.225.6"),
        ("fd00:1::/48", "[::1]:1", "fd00:1:0:5f84:1ab1:9ec6:7894:1"),
        ("fd00:1::/64", "[::1]:1", "fd00:1::5f84:1ab1:9ec6:7894"),
        ("10.9.9.9/32", "10.0.0.1:1", "10.9.9.9"),
    ] {
        assert_eq!(ip(network, "alice", server).unwrap(), expected);
        assert!(
            network.ends_with("/32")
                || include_str!("../../../../../docs/gateway-protocol.md").contains(expected)
        );
    }
    assert_eq!(ip("127.64.0.0/10", "alice", "[::1]:1"), None);
    assert_eq!(ip("fd00:1::/48", "alice", "192.0.2.1:1"), None);
    assert_eq!(ip("fd00:1::/48", "alice", "127.0.0.1:1").unwrap(), "127.87.225.6");
    let hosts =
        BTreeSet::from_iter((0..200).filter_map(|id| ip("10.0.0.0/29", &id.to_string(), "10.1.0.1:1")));
    assert_eq!(Vec::from_iter(hosts), Vec::from_iter((1..=6).map(|host| format!("10.0.0.{host}"))));
}

#[test]
fn a_session_moves_only_while_its_server_is_silent_and_leaves_nothing_behind() {
    let mut world = World::new("");
    let [silent, answered] = [1, 2].map(|number| world.source_of(player(number)));
    let mut replies = world.egress.replies(world.handles[&player(2).claims.session]).unwrap();
    replies.pass(world.now, &world.config, b"", &mut Recorder(&world.host, &mut world.tally)).unwrap();
    drop(replies);
    let (new, outbox) = (addr("10.0.0.2:0").ip(), &mut Recorder(&world.host, &mut world.tally));
    assert_eq!(world.egress.move_sessions(world.now, &world.config, outbox, |_, _| Some(new)), 1);
    let moved = world.source_of(player(1));
    assert!(moved.ip() == new && moved != silent && world.source_of(player(2)) == answered);
    world.restart();
    assert_eq!(world.source_of(player(1)), moved);
    world.wait(300_000);
    assert_eq!(world.egress.weight(), 0);
}

#[test]
fn a_ban_ends_every_session_of_one_player_and_lasts_its_time_through_restarts() {
    let mut world = World::new("");
    let elsewhere = Player { claims: Claims::plain("1", addr("10.0.0.6:7777"), 0, 1), ..player(1) };
    [player(1), elsewhere, player(2)].into_iter().for_each(|player| world.send(player, b"").unwrap());
    assert_eq!(world.ban(PlayerHash::of("1"), 10), Some(2));
    let endings = Vec::from_iter(world.egress.take_ended().sessions.into_iter().map(|(_, ending)| ending));
    assert_eq!((endings, world.egress.sessions()), (vec![Ending::Kicked; 2], 1));
    for _ in 0..3 {
        world.wait(3_000);
        world.restart();
        assert_eq!([1, 2].map(|number| world.send(player(number), b"")), [Err(Reason::Kicked), Ok(())]);
    }
    world.wait(2_000);
    assert_eq!(world.send(player(1), b""), Ok(()));
}

#[test]
fn bans_are_bounded_and_a_lifted_one_stays_so_and_a_shorter_one_cuts_none() {
    let mut world = World::new("");
    let [first, second] = ["1", "2"].map(PlayerHash::of);
    assert!(world.ban(first, 1_000).is_some() && world.ban(second, 1_000).is_some());
    let others = (0..).map(|number: u64| PlayerHash(number.to_be_bytes()));
    let taken = others
        .map_while(|player| {
            world.egress.registry.lock().ban(at(0), record::Ban { player, decision: None }, LONGEST_BAN)
        })
        .count();
    assert_eq!(taken + 2, MAX_BANS);
    assert!(world.ban(second, 1).is_some() && world.egress.lift_ban(first) && !world.egress.lift_ban(first));
    world.restart();
    world.wait(2_000);
    assert_eq!([1, 2].map(|number| world.send(player(number), b"")), [Ok(()), Err(Reason::Kicked)]);
}

#[test]
fn a_record_has_the_sessions_own_packets_and_drops() {
    let mut world = World::new("player.packets_per_second = 10");
    world.send(player(2), b"").unwrap();
    (0..15).for_each(|_| _ = world.send(player(1), b"move"));
    for reply in [&b"state"[..], b"state", &[0; MAX_PAYLOAD + 1]] {
        let mut replies = world.egress.replies(world.handles[&player(1).claims.session]).unwrap();
        _ = replies.pass(world.now, &world.config, reply, &mut Recorder(&world.host, &mut world.tally));
    }
    world.wait(60_000);
    let ended = world.egress.take_ended().sessions;
    let (report, ending) = ended.iter().find(|(report, _)| report.player == PlayerHash::of("1")).unwrap();
    assert_eq!(
        (ended.len(), *ending, report.age.as_secs(), report.packets),
        (2, Ending::TimedOut, 60, [10, 2])
    );
    assert_eq!(report.drops, [(Reason::PlayerRate, 5), (Reason::Oversize, 1)]);
    assert_eq!((report.client, report.quality), (player(1).path.client.remote, None));
}
