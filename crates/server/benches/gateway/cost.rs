//! What a packet and a session cost.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::load::{Tally, both_ways};
use crate::rig::{Proxy, Rig, resident_kib};
use crate::site::wait_until;
use crate::{Options, os};

pub const OPEN_DOORS: &str = "admission.total = { per_second = 20000, burst = 20000 }\n";

/// Times are in microseconds.
struct Round {
    sent_per_second: f64,
    delivered_percent: f64,
    cpu_per_packet: f64,
    p50: f64,
    p99: f64,
    /// How much of a core went to neither the generator nor the proxy.
    other_work: f64,
}

fn round(proxy: Proxy, players: usize, options: &Options) -> Round {
    let mut rig = Rig::new(proxy, players, OPEN_DOORS);
    rig.load.join(players);
    let accounted = |rig: &Rig| os::idle_time().0 + os::cpu_time(std::process::id()) + rig.cpu_time();
    let (start, accounted_before, before) = (Instant::now(), accounted(&rig), rig.cpu_time());
    let [up, down] = rig.load.run(both_ways(players, options.rate), options.seconds());
    let lost = [&up, &down].map(|tally| tally.sent - tally.arrived());
    let mut tally = Tally::sum([up, down]);
    let round = Round {
        other_work: os::idle_time().1 as f64
            - (accounted(&rig) - accounted_before).div_duration_f64(start.elapsed()),
        sent_per_second: tally.sent as f64 / options.seconds(),
        delivered_percent: tally.percent(),
        cpu_per_packet: (rig.cpu_time() - before).as_secs_f64() * 1e6 / tally.arrived() as f64,
        p50: tally.latency(50),
        p99: tally.latency(99),
    };
    eprintln!(
        "{proxy:?}, {players} players: {tally}, {:.2} µs of CPU each, p50 {:.0} µs, p99 {:.0} µs, other work {:.2} cores",
        round.cpu_per_packet, round.p50, round.p99, round.other_work
    );
    if lost != [0, 0] {
        let ([up, down], at_generator) = (lost, rig.load.overflowed());
        eprintln!(
            "  lost {up} up and {down} down; at the generator {at_generator}, at the relays {:?}",
            rig.drops()
        );
    }
    round
}

/// One contender's rounds, summed up.
struct Row {
    least_sent_per_second: f64,
    least_delivered_percent: f64,
    cpu_ratio: f64,
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn print_row(name: &str, rounds: &[Round], yardstick: &[Round], direct: &[Round]) -> Row {
    let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure));
    let least = |figure: fn(&Round) -> f64| rounds.iter().map(figure).fold(f64::INFINITY, f64::min);
    let row = Row {
        least_sent_per_second: least(|round| round.sent_per_second),
        least_delivered_percent: least(|round| round.delivered_percent),
        cpu_ratio: median(
            rounds.iter().zip(yardstick).map(|(ours, theirs)| ours.cpu_per_packet / theirs.cpu_per_packet),
        ),
    };
    println!(
        "| {name} | {:.0} | {:.3}% | {:.3}% | {:.2} µs | {:.2} | {:.0} µs | {:.0} µs | {:.1} cores |",
        row.least_sent_per_second,
        of(|round| round.delivered_percent),
        row.least_delivered_percent,
        of(|round| round.cpu_per_packet),
        row.cpu_ratio,
        median(rounds.iter().zip(direct).map(|(ours, direct)| ours.p50 - direct.p50)),
        median(rounds.iter().zip(direct).map(|(ours, direct)| ours.p99 - direct.p99)),
        of(|round| round.other_work),
    );
    row
}

/// A name, a proxy and a number of players.
type Contender = (&'static str, Proxy, usize);

const NGINX: Contender = ("nginx", Proxy::Nginx, 1_000);
const GATEWAY: Contender = ("gateway", Proxy::Gateway, 1_000);

/// Lets the two take turns, since a machine's speed drifts. Returns how the second did.
fn compare(first: Contender, second: Contender, options: &Options) -> Row {
    let [mut direct, mut firsts, mut seconds] = [(); 3].map(|()| Vec::new());
    for _ in 0..options.rounds {
        direct.push(round(Proxy::Direct, first.2, options));
        firsts.push(round(first.1, first.2, options));
        seconds.push(round(second.1, second.2, options));
    }
    println!(
        "| | Least sent a second | Delivered | Worst round | CPU a packet | Ratio | Added p50 | Added p99 | Other work |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    print_row(first.0, &firsts, &firsts, &direct);
    print_row(second.0, &seconds, &firsts, &direct)
}

/// Fails unless the load and the delivery held in every round.
pub fn against_nginx(options: &Options) -> ExitCode {
    let row = compare(NGINX, GATEWAY, options);
    verdict(&[
        (row.least_sent_per_second >= f64::from(2 * options.rate), "the generator sent the whole load"),
        (row.least_delivered_percent >= 99.9, "the gateway delivered 99.9%"),
        (row.cpu_ratio <= 1.1, "it took at most 1.1 times nginx's CPU"),
    ])
}

pub fn verdict(targets: &[(bool, &str)]) -> ExitCode {
    println!();
    for (met, target) in targets {
        println!("{}: {target}", if *met { "met" } else { "MISSED" });
    }
    if targets.iter().all(|&(met, _)| met) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn split(options: &Options) {
    compare(NGINX, ("edge and egress", Proxy::Split, 1_000), options);
}

pub fn io_uring(options: &Options) {
    compare(("without io_uring", Proxy::GatewayWithoutIoUring, 1_000), GATEWAY, options);
}

pub fn workers(options: &Options) {
    compare(GATEWAY, ("two workers", Proxy::TwoWorkers, 1_000), options);
}

pub fn baseline(options: &Options) {
    let players = options.players as usize;
    compare(("baseline gateway", Proxy::Baseline, players), ("gateway", Proxy::Gateway, players), options);
    compare(("baseline edge", Proxy::BaselineEdge, players), ("edge", Proxy::Edge, players), options);
}

pub fn many_sessions(options: &Options) {
    compare(("1,000 sessions", Proxy::Gateway, 1_000), ("10,000 sessions", Proxy::Gateway, 10_000), options);
}

/// Several waves, since memory that an allocator keeps is no leak if the next wave uses it again.
pub fn memory(options: &Options) {
    const PLAYERS: usize = 10_000;
    let config = format!("{OPEN_DOORS}sessions.idle_seconds = 3\nsessions.port_rest_seconds = 1\n");
    let mut rig = Rig::new(Proxy::Gateway, PLAYERS, &config);
    let gateway = &rig.relays[0];
    let report = |when: &str| {
        let (descriptors, kib) = (gateway.process.descriptors(), resident_kib(gateway));
        println!("| {when} | {} | {descriptors} | {kib} KiB |", gateway.metric("relaykit_sessions"));
        kib
    };
    println!("| | Sessions | Descriptors | Resident |\n|---|---|---|---|");
    let idle_kib = report("at the start");
    let mut peak_kib = 0;
    for wave in 1..=3 {
        rig.load.join(PLAYERS);
        rig.load.run(both_ways(PLAYERS, options.rate), options.seconds());
        peak_kib = peak_kib.max(report(&format!("wave {wave}")));
        wait_until("the sessions have expired", || gateway.metric("relaykit_sessions") == 0);
        std::thread::sleep(Duration::from_secs(2)); // Their ports rest.
        report("expired");
    }
    println!("\n{} bytes a session", (peak_kib - idle_kib) * 1024 / PLAYERS as i64);
}
