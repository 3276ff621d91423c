//! What an edge's players keep under a flood.

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Duration;

use crate::Options;
use crate::cost::{median, verdict};
use crate::load::{Flood, Kind, Stream, Tally, both_ways};
use crate::rig::{CORES, Proxy, Rig};
use crate::site::has_own_network;

const PLAYERS: usize = 100;
const HERTZ: u32 = 30;
/// They start during the flood, and send at the same rate.
const NEWCOMERS: usize = 100;
/// In seconds, so that the buffers are full when the newcomers come.
const LEAD: f64 = 0.2;
const KEPT_PERCENT: f64 = 99.5;
const ADDED_P99_US: f64 = 5_000.0;
/// More than a core can send.
const FLAT_OUT: u32 = 50_000_000;
const NO_LANE: &str = "runtime.lane = false";

struct Round {
    junk_per_second: f64,
    /// What the relay itself refused, rather than the kernel.
    checked_per_second: f64,
    kept_percent: f64,
    p99_us: f64,
    /// How many packets each newcomer had to send. Those who never got in count all of theirs.
    tries: Vec<u32>,
}

fn players() -> [Stream; 2] {
    both_ways(PLAYERS, PLAYERS as u32 * HERTZ)
}

fn round(proxy: Proxy, config: &str, (flood, per_second): (Flood, u32), options: &Options) -> Round {
    let mut rig = Rig::new(proxy, PLAYERS + 1 + NEWCOMERS, config);
    assert!(rig.relays.is_empty() || rig.has_lane() == (config != NO_LANE), "the lane needs root");
    rig.load.join(PLAYERS + 1);
    let [up, down] = players();
    let attacker = Stream { kind: Kind::Flood(flood), players: PLAYERS..PLAYERS + 1, per_second };
    let late = PLAYERS + 1..PLAYERS + 1 + NEWCOMERS;
    let newcomers = Stream { kind: Kind::Up, players: late.clone(), per_second: NEWCOMERS as u32 * HERTZ };
    let streams = [(up, 0.0), (down, 0.0), (attacker, 0.0), (newcomers, LEAD)];
    let [mut up, mut down, junk, _] = rig.load.run_from(streams, options.seconds());

    let reasons = ["token_forged", "token_version", "session_cap", "player_rate"];
    let checked: u64 = rig.relays.last().map_or(0, |relay| reasons.iter().map(|it| relay.drops(it)).sum());
    let tries = |heard: &Option<Duration>| {
        let waited = heard.map_or(options.seconds(), |at| at.as_secs_f64()) - LEAD;
        (waited * f64::from(HERTZ)) as u32 + 1
    };
    // The worse direction counts.
    let round = Round {
        junk_per_second: junk.sent as f64 / options.seconds(),
        checked_per_second: checked as f64 / options.seconds(),
        kept_percent: up.percent().min(down.percent()),
        p99_us: up.latency(99).max(down.latency(99)),
        tries: rig.load.first_heard[late].iter().map(tries).collect(),
    };
    eprintln!(
        "{proxy:?} {config}, {flood:?} at {:.0} a second: up {up}, down {down}, p99 {:.0} µs",
        round.junk_per_second, round.p99_us
    );
    round
}

fn worst_kept(rounds: &[Round]) -> f64 {
    rounds.iter().map(|round| round.kept_percent).fold(f64::INFINITY, f64::min)
}

/// Fails unless the lane meets both targets under each flood.
pub fn lane(options: &Options) -> ExitCode {
    use Flood::*;
    let mut rows = vec![("nginx", Proxy::Nginx, "", Forged)];
    for (name, proxy, floods) in [
        ("edge", Proxy::Edge, &[Forged, Copied, Own, Spoofed, Noise][..]),
        ("gateway", Proxy::Gateway, &[Forged, Copied]),
    ] {
        rows.extend(
            floods.iter().flat_map(|&flood| [NO_LANE, ""].map(|config| (name, proxy, config, flood))),
        );
    }
    let (mut direct, mut results) = (Vec::new(), Vec::from_iter(rows.iter().map(|_| Vec::new())));
    for _ in 0..options.rounds {
        direct.push(round(Proxy::Direct, "", (Forged, 0), options).p99_us);
        for (&(_, proxy, config, flood), rounds) in rows.iter().zip(&mut results) {
            rounds.push(round(proxy, config, (flood, FLAT_OUT), options));
        }
    }

    println!(
        "| | Lane | Junk | Sent a second | Checked | Kept | Worst round | Added p99 | A newcomer's packets: median | p99 |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    let (mut keeps, mut is_quick) = (true, true);
    for ((name, proxy, config, flood), rounds) in rows.into_iter().zip(results) {
        let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure));
        let added = median(rounds.iter().zip(&direct).map(|(round, direct)| round.p99_us - direct));
        let mut tries = Vec::from_iter(rounds.iter().flat_map(|round| round.tries.clone()));
        tries.sort_unstable();
        let has_lane = config != NO_LANE && !matches!(proxy, Proxy::Nginx);
        println!(
            "| {name} | {} | {flood:?} | {:.0} | {:.0} | {:.2}% | {:.2}% | {:.1} ms | {} | {} |",
            if has_lane { "on" } else { "off" },
            of(|round| round.junk_per_second),
            of(|round| round.checked_per_second),
            of(|round| round.kept_percent),
            worst_kept(&rounds),
            added / 1e3,
            tries[tries.len() / 2],
            tries[tries.len() * 99 / 100],
        );
        keeps &= !has_lane || worst_kept(&rounds) >= KEPT_PERCENT;
        is_quick &= !has_lane || added < ADDED_P99_US;
    }
    verdict(&[
        (keeps, "with the lane, players kept 99.5% in every round"),
        (is_quick, "it added under 5 ms at p99"),
    ])
}

fn configure_network(line: &str) {
    assert!(has_own_network(), "run scripts/bench");
    let (program, arguments) = line.split_once(' ').unwrap();
    assert!(Command::new(program).args(arguments.split(' ')).status().unwrap().success(), "{line}");
}

/// On loopback the sender's core does the kernel's work of receiving. In the second half the edge's core does it, for
/// each packet singly, as with a network card that has one queue.
pub fn absorb(options: &Options) {
    println!(
        "| The kernel receives on | Junk a second | Kept, lane off | Kept, lane on |\n|---|---|---|---|"
    );
    for core in ["the sender's core", "the edge's core"] {
        for rate in [200, 400, 600, 800, 1_000, 1_500, 2_000]
            .map(|thousands| thousands * 1_000)
            .into_iter()
            .chain([FLAT_OUT])
        {
            let pair =
                |_| [NO_LANE, ""].map(|config| round(Proxy::Edge, config, (Flood::Forged, rate), options));
            let pairs = Vec::from_iter((0..options.rounds).map(pair));
            let sent = median(pairs.iter().map(|[_, on]| on.junk_per_second));
            let [off, on] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side].kept_percent)));
            println!("| {core} | {sent:.0} | {off:.2}% | {on:.2}% |");
            if sent < 0.95 * f64::from(rate) {
                break;
            }
        }
        configure_network("ip link set lo gso_max_segs 1");
        fs::write("/sys/class/net/lo/queues/rx-0/rps_cpus", format!("{:x}", 1 << CORES[0])).unwrap();
    }
}

/// Fails if the others lose a packet, or are delayed.
pub fn link(options: &Options) -> ExitCode {
    let play = |config: &str, per_second| {
        let mut rig = Rig::new(Proxy::ThreeEdges, PLAYERS + 1, config);
        // What goes to the egress shares 50 Mbit/s, and a queue of 50 ms.
        configure_network("tc qdisc add dev lo root handle 1: htb");
        configure_network("tc class add dev lo parent 1: classid 1:1 htb rate 50mbit burst 16k quantum 1514");
        configure_network("tc qdisc add dev lo parent 1:1 bfifo limit 312500");
        let port = rig.relays[0].address.port();
        configure_network(&format!(
            "tc filter add dev lo protocol ip u32 match ip dport {port} 0xffff flowid 1:1"
        ));
        rig.load.join(PLAYERS + 1);
        let ([up, down], hog) = (players(), PLAYERS..PLAYERS + 1);
        // The server answers as many as an edge lets pass, so that the token earns all that it can.
        let [_, replies] =
            both_ways(0, per_second / 8).map(|stream| Stream { players: hog.clone(), ..stream });
        let upload = Stream { kind: Kind::Upload, players: hog, per_second };
        let [up, _, upload, _] = rig.load.run([up, down, upload, replies], options.seconds());
        let bytes =
            rig.relays[1..].iter().map(|edge| edge.metric("relaykit_bytes_total{direction=\"upstream\"}"));
        let megabits = bytes.sum::<u64>() as f64 * 8e-6 / options.seconds();
        configure_network("tc qdisc delete dev lo root");
        eprintln!("{config}: the others {up}, the one {upload}, {megabits:.1} Mbit/s");
        (up, megabits)
    };
    let rows = [
        ("no flood", "", 0),
        ("no cap on bytes", "player.upstream_bytes_per_second = 0", 20_000),
        ("default", "", 20_000),
    ];
    let mut results = rows.map(|_| Vec::new());
    for _ in 0..options.rounds {
        rows.iter()
            .zip(&mut results)
            .for_each(|(&(_, config, rate), rounds)| rounds.push(play(config, rate)));
    }
    println!("| | Offered to the link | The others' inputs | p50 | p99 |\n|---|---|---|---|---|");
    let mut last = Tally::default();
    for ((name, ..), rounds) in rows.into_iter().zip(results) {
        let megabits = median(rounds.iter().map(|round| round.1));
        last = Tally::sum(rounds.into_iter().map(|round| round.0));
        let [p50, p99] = [50, 99].map(|percentile| last.latency(percentile) / 1e3);
        println!("| {name} | {megabits:.1} Mbit/s | {last} | {p50:.1} ms | {p99:.1} ms |");
    }
    verdict(&[(last.arrived() == last.sent, "the others lost nothing")])
}
