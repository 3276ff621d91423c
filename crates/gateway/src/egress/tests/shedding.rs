use super::*;

struct Crowd {
    world: World,
    players: Vec<Player>,
}

impl Crowd {
    fn new(size: u32, capacity: u32) -> Self {
        let mut world = World::new(&format!("{RULES}\nshedding.capacity_packets_per_second = {capacity}"));
        let players: Vec<_> = (0..size).map(player).collect();
        players.iter().for_each(|&player| world.send(player, b"").unwrap());
        Self { world, players }
    }

    /// Each second has one broadcast for each byte of `pattern`. Returns how many packets each player got.
    fn broadcast(&mut self, seconds: usize, pattern: &[u8]) -> Vec<usize> {
        let mut got = vec![0; self.players.len()];
        for byte in pattern.repeat(seconds) {
            for (got, &player) in got.iter_mut().zip(&self.players) {
                *got += usize::from(self.world.reply(player, &[byte]).is_ok());
            }
            self.world.wait(1000 / pattern.len() as u64);
        }
        got
    }
}

#[test]
fn a_crowd_at_twice_the_capacity_gets_every_critical_packet_and_the_level_returns_to_zero() {
    for (rest, level) in [(DROPPABLE, 1), (NORMAL, 2)] {
        let mut crowd = Crowd::new(2000, 10_000);
        let mut pattern = [rest; 10];
        pattern[0] = CRITICAL;
        crowd.broadcast(1, &pattern);
        let got = crowd.broadcast(4, &pattern);
        assert_eq!((crowd.world.level, crowd.world.tally.shed[Class::Critical as usize]), (level, 0));
        assert!(got.iter().all(|got| (19..=21).contains(got)), "each has a fair part of the capacity");

        crowd.broadcast(4, &[rest]);
        assert_eq!(crowd.world.level, 0);
        assert_eq!(crowd.broadcast(1, &[rest; 5]), [5; 2000]);
    }
}

#[test]
fn classes_go_in_order_and_critical_ones_are_counted() {
    let pattern = [CRITICAL, NORMAL, DROPPABLE, DROPPABLE].repeat(5);
    for (capacity, level, shed) in
        [(200, 0, [0, 0, 0]), (150, 1, [50, 0, 0]), (75, 2, [100, 25, 0]), (25, 3, [100, 50, 25])]
    {
        let mut crowd = Crowd::new(10, capacity);
        crowd.broadcast(2, &pattern);
        crowd.world.tally = Tally::default();
        crowd.broadcast(2, &pattern);
        assert_eq!((crowd.world.level, crowd.world.tally.shed.map(|count| count / 2)), (level, shed));
    }
}

#[test]
fn the_level_holds_while_the_load_hovers_near_the_capacity() {
    let mut crowd = Crowd::new(10, 220);
    for _ in 0..3 {
        crowd.broadcast(2, &[DROPPABLE; 25]);
        assert_eq!(crowd.world.level, 1);
        crowd.broadcast(5, &[DROPPABLE; 20]);
        assert_eq!(crowd.world.level, 1);
    }
    crowd.broadcast(4, &[DROPPABLE; 10]);
    assert_eq!(crowd.world.level, 0);
}

#[test]
fn a_saturated_worker_costs_only_droppable_packets() {
    let mut crowd = Crowd::new(10, 0);
    crowd.world.saturated = true;
    crowd.world.wait(200);
    assert_eq!(crowd.world.level, 0, "a hiccup is no overload");
    crowd.world.wait(400);
    assert_eq!(crowd.broadcast(1, &[CRITICAL, NORMAL, DROPPABLE, DROPPABLE]), [2; 10]);
    assert_eq!((crowd.world.level, crowd.world.tally.shed), (1, [20, 0, 0]));
    crowd.world.saturated = false;
    crowd.world.wait(4500);
    assert_eq!((crowd.world.level, crowd.broadcast(1, &[DROPPABLE])), (0, vec![1; 10]));
}
