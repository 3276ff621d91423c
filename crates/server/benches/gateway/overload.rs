//! What players keep while the gateway is given more than it should pass on.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::Options;
use crate::load::{Class, Kind, Stream, Tally, both_ways};
use crate::rig::{Proxy, Rig, resident_kib};
use crate::site::wait_until;

const PLAYERS: usize = 100;
const PLAYERS_RATE: u32 = 60 * PLAYERS as u32;

fn print_kept(name: &str, mut tally: Tally) {
    let (p50, p99) = (tally.latency(50), tally.latency(99));
    println!("{name}: {tally}, p50 {p50:.0} µs, p99 {p99:.0} µs");
}

pub fn flood(options: &Options) {
    let mut rig = Rig::new(Proxy::Gateway, PLAYERS + 1, "player.packets_per_second = 100");
    rig.load.join(PLAYERS + 1);
    print_kept(
        "players, before",
        Tally::sum(rig.load.run(both_ways(PLAYERS, PLAYERS_RATE), options.seconds())),
    );

    let mut memory = vec![resident_kib(&rig.relays[0])];
    let (mut players, mut junk, mut greedy) = (Vec::new(), Vec::new(), Vec::new());
    let cpu_before = rig.cpu_time();
    for _ in 0..options.rounds {
        let [up, down] = both_ways(PLAYERS, PLAYERS_RATE);
        let forger = Stream { kind: Kind::Junk, players: 0..PLAYERS, per_second: 100_000 };
        let hog = Stream { kind: Kind::Up, players: PLAYERS..PLAYERS + 1, per_second: 1_000 };
        let [up, down, forger, hog] = rig.load.run([up, down, forger, hog], options.seconds());
        players.extend([up, down]);
        junk.push(forger);
        greedy.push(hog);
        memory.push(resident_kib(&rig.relays[0]));
    }
    let seconds = options.seconds() * f64::from(options.rounds);
    let (gateway, junk) = (&rig.relays[0], Tally::sum(junk));
    let reasons = ["token_truncated", "token_version", "token_key", "token_forged"];
    print_kept("players, in the flood", Tally::sum(players));
    println!("the player at ten times the limit: {}", Tally::sum(greedy));
    println!("junk: {} sent, {:.0} a second", junk.sent, junk.sent as f64 / seconds);
    println!("junk counted as dropped: {}", reasons.map(|reason| gateway.drops(reason)).iter().sum::<u64>());
    println!("junk at the server: {}", junk.arrived() + rig.load.strays);
    println!("resident KiB, before and after each round: {memory:?}");
    println!("CPU: {:.0}% of a core", 100.0 * (rig.cpu_time() - cpu_before).as_secs_f64() / seconds);
}

pub fn admission(options: &Options) {
    const RATE: u32 = 100;
    let everyone = PLAYERS + (50 * RATE * options.seconds) as usize;
    let config = format!("admission.total = {{ per_second = {RATE}, burst = {RATE} }}");
    let mut rig = Rig::new(Proxy::Gateway, everyone, &config);
    rig.load.join(PLAYERS);
    sleep(Duration::from_secs(1)); // The bucket fills again, so the whole burst is there to subtract.

    let [up, down] = both_ways(PLAYERS, PLAYERS_RATE);
    let newcomers = Stream { kind: Kind::Up, players: PLAYERS..everyone, per_second: 50 * RATE };
    let [up, down, newcomers] = rig.load.run([up, down, newcomers], options.seconds());
    print_kept("players", Tally::sum([up, down]));
    let rate = (newcomers.arrived() as f64 - f64::from(RATE)) / options.seconds();
    println!(
        "newcomers admitted: {newcomers}, the burst of {RATE} and {rate:.1} a second (configured: {RATE})"
    );
    println!("counted as refused: {}", rig.relays[0].drops("admission_total"));
}

pub fn crowd(options: &Options) {
    const CROWD: usize = 2_000;
    const CAPACITY: u32 = 20_000;
    let rule =
        |name, class| format!("{{ class = '{name}', offset = 0, mask = 255, value = {} }}", class as u8);
    let config = format!(
        "shedding.capacity_packets_per_second = {CAPACITY}\nclasses = [{}, {}]",
        rule("critical", Class::Critical),
        rule("droppable", Class::Droppable)
    );
    let mut rig = Rig::new(Proxy::Gateway, CROWD, &config);
    rig.load.join(CROWD);
    let broadcast =
        |total: u32| {
            [(Class::Critical, 10), (Class::Normal, 30), (Class::Droppable, 60)].map(|(class, percent)| {
                Stream { kind: Kind::Down(class), players: 0..CROWD, per_second: total * percent / 100 }
            })
        };
    let level = || rig.relays[0].metric("relaykit_shedding_level");

    let (tallies, highest_level) = thread::scope(|scope| {
        let samples = (0..10 * options.seconds).map(|_| {
            sleep(Duration::from_millis(100));
            level()
        });
        let watcher = scope.spawn(|| samples.max().unwrap());
        (rig.load.run(broadcast(2 * CAPACITY), options.seconds()), watcher.join().unwrap())
    });
    let passed = tallies.iter().map(Tally::arrived).sum::<usize>() as f64 / options.seconds();
    for (name, tally) in ["critical", "normal", "droppable"].into_iter().zip(tallies) {
        print_kept(name, tally);
    }
    println!("passed on: {passed:.0} a second (capacity: {CAPACITY}); highest level: {highest_level}");

    let calm = Instant::now();
    wait_until("the level is zero", || {
        rig.load.run(broadcast(CAPACITY / 2), 0.5);
        level() == 0
    });
    println!("at half the capacity, the level was 0 within {:.1} s", calm.elapsed().as_secs_f64());
    print_kept("all classes, after that", Tally::sum(rig.load.run(broadcast(CAPACITY / 2), 1.0)));
}
