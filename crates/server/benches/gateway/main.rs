//! The gateway under load, on real processes and loopback sockets. docs/performance.md has the method.

mod cost;
mod flood;
mod load;
mod os;
mod overload;
mod rig;
#[path = "../../tests/processes/site.rs"]
mod site;

use std::process::ExitCode;

use clap::{Parser, ValueEnum, value_parser};

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    /// 1,000 players through `gateway`, in turn with nginx
    Nginx,
    /// 1,000 players through an edge and an egress, in turn with nginx
    Split,
    /// 1,000 players through `gateway`, with io_uring in turn with `runtime.io_uring = false`
    Uring,
    /// 1,000 players through `gateway`, with two workers on all cores in turn with one
    Workers,
    /// `gateway` and then `edge`, each in turn with another build: the program that RELAYKIT_BASELINE names
    Baseline,
    /// 10,000 sessions in turn with 1,000, at the same total rate
    Sessions,
    /// Memory and descriptors as 10,000 sessions come and go
    Memory,
    /// 100 players, 100,000 junk packets a second, and one player at ten times the limit
    Flood,
    /// 100 players under all the junk that a core can send, with the players' lane in turn with none and with nginx
    Lane,
    /// The most junk that costs the players nothing, with the lane and without
    Absorb,
    /// One token at 20,000 large packets a second, through three edges and a link of 50 Mbit/s
    Link,
    /// Newcomers at 50 times the admission rate
    Admission,
    /// 2,000 players whose server sends twice the capacity
    Crowd,
}

#[derive(Parser)]
#[command(bin_name = "scripts/bench gateway")]
struct Options {
    case: Case,
    /// Packets a second each way, over all players (the cases up to memory)
    #[arg(long, default_value_t = 60_000, value_parser = value_parser!(u32).range(1_000..=90_000))]
    rate: u32,
    /// How many players (baseline)
    #[arg(long, default_value_t = 1_000, value_parser = value_parser!(u32).range(1..=10_000))]
    players: u32,
    /// The length of a round
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=30))]
    seconds: u32,
    /// How many rounds (all but memory, admission and crowd)
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=51))]
    rounds: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn seconds(&self) -> f64 {
        self.seconds.into()
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    match options.case {
        Case::Nginx => return cost::against_nginx(&options),
        Case::Split => cost::split(&options),
        Case::Uring => cost::io_uring(&options),
        Case::Workers => cost::workers(&options),
        Case::Baseline => cost::baseline(&options),
        Case::Sessions => cost::many_sessions(&options),
        Case::Memory => cost::memory(&options),
        Case::Flood => overload::flood(&options),
        Case::Lane => return flood::lane(&options),
        Case::Absorb => flood::absorb(&options),
        Case::Link => return flood::link(&options),
        Case::Admission => overload::admission(&options),
        Case::Crowd => overload::crowd(&options),
    }
    ExitCode::SUCCESS
}
