//! Which port the game server sees, from one connection to the next.

use super::*;

/// The player's game is killed, and another process takes its place.
fn restart_game(game: &mut Match) {
    let last = game.clients.last_mut().unwrap();
    (last.frozen, last.replies.per_second) = (true, 0);
    game.join(0, RouterConfig::default(), 60);
}

#[test]
fn a_restarted_game_is_in_after_its_handshake_from_a_new_port_even_when_no_newcomer_would_be() {
    let mut game = Match::started(1, "sessions.max = 1", 60);
    game.world.egress.refuse_newcomers();
    for _ in 0..20 {
        restart_game(&mut game);
        game.play(200);
        assert!(game.clients.last().unwrap().replies.arrived.len() > 1);
        assert_eq!(game.world.egress.sessions(), 1);
    }
    let ports: BTreeSet<_> = game.clients.iter().flat_map(|client| &client.ports).collect();
    assert_eq!(ports.len(), 21);
    let endings = game.world.egress.take_ended().sessions.into_iter().map(|(_, ending)| ending);
    assert_eq!(Vec::from_iter(endings), [Ending::Replaced; 20]);
}

#[test]
fn a_router_is_a_new_client_after_a_reset_and_the_same_one_through_all_else() {
    let upsets: [fn(&mut Match); 5] = [
        |game| game.roam(0),
        |game| game.refresh(0, 1..3),
        Match::restart_egress,
        |game| game.clients[0].router.close(game.net.now_us).unwrap(),
        |game| {
            game.clients[0].online = false;
            game.play(45_000);
            game.clients[0].online = true;
        },
    ];
    let mut game = Match::started(1, "", 60);
    for upset in upsets {
        upset(&mut game);
        game.play(2_000);
        let client = &game.clients[0];
        assert!(
            client.replies.arrived.last().unwrap().1 > game.net.now_us - 50 * MS && client.ports.len() == 1
        );
    }
    game.clients[0].router.reset().unwrap();
    game.refresh(0, 0..3);
    game.play(500);
    assert_eq!((game.clients[0].ports.len(), game.world.egress.sessions()), (2, 1));
}

#[test]
fn a_match_that_began_plain_keeps_its_port_when_a_refresh_makes_it_native() {
    let (mut game, plain) = (Match::new(1, &[20; 3], ""), player(0));
    game.world.send(plain, b"join").unwrap();
    let port = game.world.take_received()[0].0;
    game.join(0, RouterConfig::default(), 60);
    let (router, details) = (&game.clients[0].router, Details::new([relay_address(0)], b"plain").unwrap());
    router.reset().unwrap();
    router.update(game.net.now_us, details).unwrap();
    router.outgoing(game.net.now_us, b"join", &mut [0; 99]).unwrap();
    game.refresh(0, 0..3);
    for sessions in [1, 2] {
        game.play(1_000);
        let ports = Vec::from_iter(&game.clients[0].ports);
        assert_eq!((ports, game.world.egress.sessions()), (vec![&port], sessions));
        // A copy of the plain token is first to come back.
        game.restart_egress();
        game.world.send(plain, b"copy").unwrap();
        assert_ne!(game.world.take_received()[0].0, port);
    }
}

#[test]
fn a_copied_plain_token_can_not_keep_the_player_from_connecting() {
    let mut game = Match::started(1, "", 60);
    restart_game(&mut game);
    for _ in 0..200 {
        let copy = player(0).at("127.9.9.9:9");
        [KEEPALIVE, &super::super::plain::numbered(GOODBYE, 0)]
            .repeat(20)
            .into_iter()
            .for_each(|payload| _ = game.world.send(copy, payload));
        game.play(1);
    }
    assert!(game.clients[1].replies.arrived.len() > 1);
}

#[test]
fn a_restarted_game_loses_no_accepted_packet_though_the_last_has_spent_the_savings() {
    // Before the handshake the whole burst is taken, and after it only what the savings cover.
    for (lead_ms, least) in [(0, 4_000), (200, 700)] {
        let mut game = Match::started(1, "", 0);
        for play_ms in [1_500, 1_500, 1_500, 9_000] {
            restart_game(&mut game);
            let client = game.clients.last_mut().unwrap();
            (client.inputs.len, client.replies.per_second) = (10, 0);
            game.play(lead_ms);
            let client = game.clients.last_mut().unwrap();
            (client.inputs.burst, client.poll_us) = (4_000, 0);
            game.play(play_ms);
        }
        game.finish(100);
        let client = game.clients.last().unwrap();
        assert_eq!(client.inputs.lost(), Vec::from_iter(client.refused.iter().map(|refused| refused.0)));
        assert!(client.inputs.arrived.len() > least, "after {lead_ms} ms");
        assert_eq!(game.drops(Reason::PlayerRate), 0, "after {lead_ms} ms");
    }
}

#[test]
fn connecting_again_and_again_earns_no_credit_and_takes_few_ports() {
    let mut game = Match::started(1, "", 0);
    let empty = game.world.egress.weight();
    for _ in 0..100 {
        restart_game(&mut game);
        let client = game.clients.last_mut().unwrap();
        (client.inputs.len, client.inputs.burst, client.replies.per_second) = (10, 1_000, 0);
        game.play(250);
    }
    let arrived: usize = game.clients.iter().map(|client| client.inputs.arrived.len()).sum();
    assert!((4_096..=4_096 + 13_500).contains(&arrived), "{arrived}");
    assert_eq!(game.world.egress.weight() - empty, 63);
}
