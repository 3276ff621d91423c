use super::*;

#[test]
fn replies_follow_a_player_who_roams_and_the_server_sees_no_change() {
    let mut world = World::new("");
    let mut by_an_edge = player(1).at("[::1]:6000");
    by_an_edge.path.link = Some(([7; 4], Flow { remote: addr("127.0.0.3:1"), local: addr("127.0.0.4:2") }));
    let mut refreshed = player(1);
    refreshed.claims.expiry -= 1;
    for moved in [player(1), player(1).at("127.9.9.9:6000"), by_an_edge, refreshed] {
        world.send(moved, b"").unwrap();
        assert_eq!(world.reply(moved, b"state"), Ok((moved.path, b"state".to_vec())));
    }
    let received = world.take_received();
    assert_eq!(received, vec![received[0].clone(); 4]);
}

#[test]
fn only_the_player_keeps_a_session_alive() {
    let mut world = World::new("");
    world.send(player(1), b"").unwrap();
    world.wait(59_000);
    world.send(player(1), b"").unwrap();
    world.wait(59_900);
    world.reply(player(1), b"anyone there?").unwrap();
    world.wait(100);
    assert_eq!(world.egress.sessions(), 0);
    assert!(world.egress.replies(world.handles[&player(1).claims.session]).is_none());
}

#[test]
fn ten_thousand_sessions_leave_nothing_behind() {
    let mut world = World::new("sessions.idle_seconds = 6");
    for number in 0..10_000 {
        world.send(player(number), b"").unwrap();
        world.wait(u64::from(number % 2));
    }
    assert_eq!((world.egress.sessions(), world.host.borrow().ports_in_use.len()), (10_000, 10_000));
    world.wait(6500);
    assert_eq!((world.egress.sessions(), world.host.borrow().ports_in_use.len()), (0, 0));
    assert_eq!((world.tally.opened, world.tally.closed), (10_000, 10_000));
    world.wait(10_000);
    for shard in &world.egress.shards {
        let shard = shard.lock();
        assert_eq!(
            (shard.sessions.capacity(), shard.seats.capacity(), shard.seat_slots.capacity()),
            (0, 0, 0)
        );
    }
}

#[test]
fn a_freed_port_rests_before_its_server_sees_it_again() {
    let mut world =
        World::new("sessions = { idle_seconds = 1, port_rest_seconds = 10, source_network = '10.0.0.1/32' }");
    world.host.borrow_mut().ports = 1;
    world.send(player(1), b"").unwrap();
    world.wait(1000);
    assert_eq!(world.send(player(2), b""), Err(Reason::NoSocket));
    assert_eq!(world.egress.sessions(), 0);

    let elsewhere = Claims::plain("3", addr("10.0.0.6:7777"), 0, 1);
    assert_eq!(world.send(Player { claims: elsewhere, ..player(3) }, b""), Ok(()));
    world.wait(9900);
    assert_eq!(world.send(player(2), b""), Err(Reason::NoSocket));
    world.wait(100);
    assert_eq!(world.send(player(2), b""), Ok(()));
}

#[test]
fn only_allowed_servers_of_this_egress_are_reached() {
    let mut world = World::new("");
    let aimed = |server, egress| Player { claims: Claims::plain("1", addr(server), egress, 1), ..player(1) };
    for server in ["192.0.2.1:53", "172.32.0.1:80", "[2001:db8::1]:53", "[fe80::1]:53"] {
        assert_eq!(world.send(aimed(server, 0), b""), Err(Reason::ServerNotAllowed));
    }
    assert_eq!(world.send(aimed("10.0.0.5:7777", 1), b""), Err(Reason::WrongEgress));
    assert!(world.handles.is_empty(), "a socket was made");

    world.send(player(1), b"").unwrap();
    world.config = config("sessions.allowed_networks = ['10.1.0.0/16']");
    world.wait(500);
    assert_eq!(world.send(player(1), b""), Err(Reason::ServerNotAllowed));
}

#[test]
fn rules_match_by_offset_mask_and_direction_and_strip_the_class_byte() {
    let config = config(
        "classes = [{ class = 'critical', offset = 2, mask = 0x80, value = 0x80, direction = 'downstream' },
                    { class = 'droppable', value = 9, strip = true }]",
    );
    let sort = |direction, payload| classify(&config.classes, direction, payload);
    assert_eq!(sort(Direction::Downstream, &[9, 0, 0x85]), (Class::Critical, &[9, 0, 0x85][..]));
    assert_eq!(sort(Direction::Upstream, &[9, 0, 0x85]), (Class::Droppable, &[0, 0x85][..]));
    assert_eq!(sort(Direction::Downstream, &[9]), (Class::Droppable, &[][..]));
    assert_eq!(sort(Direction::Downstream, &[]), (Class::Normal, &[][..]));

    let mut world = World { config, ..World::new("") };
    world.send(player(1), &[9, 1]).unwrap();
    assert_eq!(world.take_payloads(), [[1]]);
    assert_eq!(world.reply(player(1), &[9, 2]).unwrap().1, [2]);
    assert_eq!(world.reply(player(1), &[0; MAX_PAYLOAD + 1]), Err(Reason::Oversize));
}
