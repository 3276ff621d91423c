//! The backend's orders, and what the egress answers.

use relaykit_keys::SeatMark;
use relaykit_keys::orders::{Answer, Order, Request};

use super::*;

impl World {
    fn answer(&mut self, request: &Request) -> Answer {
        self.egress.obey(at(self.now.as_millis() as u64), &self.config, request, &mut self.tally)
    }

    /// As a backend would, after a first answer.
    fn request(&mut self, orders: &[Order]) -> Request {
        let first =
            Request { id: 1, run: 0, since_seconds: 0, after: addr("0.0.0.0:0"), orders: orders.into() };
        let Answer { run, now_seconds, has_obeyed, .. } = self.answer(&first);
        assert!(!has_obeyed);
        Request { run, since_seconds: now_seconds, ..first }
    }

    pub(super) fn order(&mut self, orders: &[Order]) -> Request {
        let request = self.request(orders);
        assert!(self.answer(&request).has_obeyed);
        request
    }

    fn outages(&mut self) -> Vec<u16> {
        let request = self.request(&[]);
        self.answer(&request).outages.iter().map(|outage| outage.seconds).collect()
    }
}

fn seated(seat: &str) -> Player {
    Player { claims: player(1).claims.in_seat(SeatMark::of("1", seat)), ..player(1) }
}

fn end(seat: &str) -> Order {
    Order::EndSeat { seat: SeatMark::of("1", seat), seconds: 180 }
}

fn ban(decided_ms: u64, seconds: u32, is_lifted: bool) -> Order {
    Order::Ban { player: PlayerHash::of("1"), decided_ms, seconds, is_lifted }
}

#[test]
fn an_ended_seat_s_tokens_are_void_and_the_next_seat_on_that_server_is_not_touched() {
    let mut world = World::new("");
    let port_of = |world: &mut World, seat| {
        world.send(seated(seat), b"move").unwrap();
        world.take_received().pop().unwrap().0
    };
    let port = port_of(&mut world, "first");
    world.send(player(2), b"move").unwrap();
    world.order(&[end("first")]);
    assert_eq!((world.egress.sessions(), world.egress.take_ended().sessions[0].1), (1, Ending::SeatEnded));
    assert_eq!(world.send(seated("first"), b"move"), Err(Reason::SeatEnded));

    // The order for the second comes after the third has begun, and twice.
    assert_eq!(["second", "third"].map(|seat| port_of(&mut world, seat)), [port; 2]);
    world.order(&[end("second"), end("first"), end("second")]);
    assert_eq!((world.egress.sessions(), world.send(seated("second"), b"")), (2, Err(Reason::SeatEnded)));
    world.send(seated("third"), b"move").unwrap();
    world.restart();
    assert_eq!(world.send(seated("second"), b""), Err(Reason::SeatEnded));
    world.wait(300_000);
    assert_eq!(world.egress.weight(), 0);
}

#[test]
fn the_backend_s_latest_decision_stands_in_any_order_and_through_a_restart() {
    for (orders, is_banned) in [
        ([ban(1, 9_000, false), ban(2, 9_000, true)], false),
        ([ban(2, 9_000, true), ban(1, 9_000, false)], false),
        ([ban(3, 9_000, false), ban(2, 9_000, true)], true),
    ] {
        let mut world = World::new("");
        world.order(&orders[..1]);
        world.restart();
        world.order(&orders[1..]);
        world.restart();
        assert_eq!(world.send(player(1), b"move").err(), is_banned.then_some(Reason::Kicked), "{orders:?}");
    }
}

#[test]
fn a_recorded_request_changes_nothing() {
    let mut world = World::new("");
    let short = world.order(&[ban(1, 5, false)]);
    world.wait(4_000);
    world.answer(&short);
    world.wait(2_000);
    world.answer(&short);
    world.send(player(1), b"move").unwrap();

    let long = world.order(&[ban(2, 9_000, false)]);
    world.order(&[ban(3, 9_000, true), ban(4, 20, false)]);
    world.wait(30_000);
    world.answer(&long);
    world.send(player(1), b"move").unwrap();
}

#[test]
fn the_api_s_bans_and_the_backend_s_do_not_cut_each_other() {
    let (mut world, hash) = (World::new(""), PlayerHash::of("1"));
    let left = |world: &World| world.egress.ban_left(world.now, hash).map(|left| left.as_secs());
    world.ban(hash, 1_000);
    world.ban(hash, 300);
    world.order(&[ban(1, 9_000, true)]);
    assert_eq!(left(&world), Some(1_000));
    world.order(&[ban(2, 500, false)]);
    assert_eq!(world.egress.bans(world.now, PlayerHash([0; 8]), 9).len(), 2);
    assert!(world.egress.lift_ban(hash) && !world.egress.lift_ban(hash));
    assert!(left(&world).is_some_and(|left| (499..=500).contains(&left)));
}

#[test]
fn a_server_that_refuses_is_listed_ever_longer_and_no_more_once_it_replies() {
    let mut world = World::new("");
    let refuse = |world: &mut World| {
        world.egress.note_refusing(world.now, player(1).claims.server);
        world.wait(1_000);
    };
    refuse(&mut world);
    assert_eq!(world.outages(), [0]);
    world.wait(5_000);
    assert_eq!(world.outages(), [0; 0]);
    refuse(&mut world);
    world.wait(10_000);
    assert_eq!(world.outages(), [6]);

    world.send(player(1), b"move").unwrap();
    let mut replies = world.egress.replies(world.handles[&player(1).claims.session]).unwrap();
    replies.pass(world.now, &world.config, b"", &mut Recorder(&world.host, &mut world.tally)).unwrap();
    drop(replies);
    world.wait(500);
    assert_eq!(world.outages(), [0; 0]);
}
