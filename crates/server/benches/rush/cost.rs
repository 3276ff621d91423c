//! Random waiting players poll a short queue and a long one in turn. No seat is free, so neither queue moves.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use relaykit_backend::queue::{Queue, Redis, RedisUrl, Rules, Store};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::Options;
use crate::rig::{CONNECTIONS, Rig, percentiles};

const ROUND: Duration = Duration::from_secs(1);
const ROUNDS: u32 = 3;
const STEADY_PER_SECOND: u32 = 3000;

struct Crowd {
    rig: Rig,
    waiting: u32,
    times: Vec<Duration>,
    flat_out: u32,
    /// Redis's CPU time, ticks included, for the polls at the steady rate.
    redis_micros: f64,
}

impl Crowd {
    async fn gather(waiting: u32) -> Self {
        let rig = Rig::start(0, "patience_seconds = 3600");
        let crowd = Self { rig, waiting, times: Vec::new(), flat_out: 0, redis_micros: 0.0 };
        crowd.join(0..waiting).await;
        crowd
    }

    /// Past the backends, which is quicker.
    async fn join(&self, players: std::ops::Range<u32>) {
        let url = RedisUrl::parse(&self.rig.redis.url()).unwrap();
        let queue = Arc::new(Queue::new(Store::Redis(Redis::new(vec![url], Vec::new(), "default").into())));
        let rules = Rules {
            admit_per_second: 100_000,
            cpu_ceiling_permille: 650,
            patience_ms: 3_600_000,
            seat_ms: 1,
            token_ms: 1,
            max_waiting: u32::MAX.into(),
            skip_silent: false,
            native: true,
            native_if_unrecorded: false,
            on_demand: None,
        };
        queue.tick(Duration::ZERO, &rules, 0, 0).await.unwrap();
        let mut tasks = JoinSet::new();
        for task in 0..CONNECTIONS {
            let (queue, rules, players) = (Arc::clone(&queue), rules.clone(), players.clone());
            tasks.spawn(async move {
                for player in players.skip(task).step_by(CONNECTIONS) {
                    queue
                        .poll(Duration::ZERO, &rules, &player.to_string(), &[("home".into(), 18)])
                        .await
                        .unwrap();
                }
            });
        }
        tasks.join_all().await;
    }

    fn micros_so_far(&self) -> f64 {
        let stats = fs::read_to_string(format!("/proc/{}/schedstat", self.rig.redis.process.0.id())).unwrap();
        stats.split(' ').next().unwrap().parse::<f64>().unwrap() / 1000.0
    }

    async fn poll_steadily(&mut self, length: Duration) {
        let (before, start, mut polls) = (self.micros_so_far(), Instant::now(), JoinSet::new());
        for index in 0..length.as_secs() * u64::from(STEADY_PER_SECOND) {
            let (pool, player) = (Arc::clone(&self.rig.pool), fastrand::u32(..self.waiting));
            let due = start + Duration::from_secs(index) / STEADY_PER_SECOND;
            sleep_until(due).await;
            polls.spawn(async move {
                assert_eq!(pool.play(player).await["status"], "waiting");
                due.elapsed()
            });
        }
        self.times.extend(polls.join_all().await);
        self.redis_micros += self.micros_so_far() - before;
    }

    async fn poll_flat_out(&mut self) {
        let (end, waiting) = (Instant::now() + ROUND, self.waiting);
        let caller = |_| {
            let pool = Arc::clone(&self.rig.pool);
            async move {
                let mut count = 0;
                while Instant::now() < end {
                    assert_eq!(pool.play(fastrand::u32(..waiting)).await["status"], "waiting");
                    count += 1;
                }
                count
            }
        };
        self.flat_out +=
            JoinSet::from_iter((0..CONNECTIONS).map(caller)).join_all().await.iter().sum::<u32>();
    }

    fn report(&mut self) -> f64 {
        let micros = std::mem::take(&mut self.redis_micros) / self.times.len() as f64;
        let times = percentiles(std::mem::take(&mut self.times));
        println!(
            "  at {STEADY_PER_SECOND} polls a second: {times}, and {micros:.0} µs of Redis's CPU a poll"
        );
        micros
    }
}

pub async fn run(options: &Options) -> Vec<(bool, String)> {
    let mut crowds = [Crowd::gather(options.players).await, Crowd::gather(options.players * 10).await];
    for _ in 0..ROUNDS {
        for crowd in &mut crowds {
            crowd.poll_steadily(ROUND).await;
            crowd.poll_flat_out().await;
        }
    }
    let [short, long] = crowds.each_mut().map(|crowd| {
        let memory: String = crowd.rig.redis.ask("INFO memory");
        let memory = memory.lines().find_map(|line| line.strip_prefix("used_memory_human:")).unwrap();
        println!(
            "{} waiting, {memory} in Redis: at most {} polls a second",
            crowd.waiting,
            crowd.flat_out / ROUNDS
        );
        crowd.report()
    });

    // The worst case for the purge: all of these are overdue at once.
    let [few, crowd] = &mut crowds;
    let (leaving, logarithm) =
        (crowd.waiting / 3, f64::from(crowd.waiting).ln() / f64::from(few.waiting).ln());
    crowd.join(crowd.waiting..crowd.waiting + leaving).await;
    let overdue =
        String::from_iter((crowd.waiting..crowd.waiting + leaving).map(|player| format!(" 0 {player}")));
    crowd.rig.redis.ask::<()>(&format!("ZADD relaykit:v1:{{default}}:deadlines{overdue}"));
    let start = Instant::now();
    while crowd.rig.redis.ask::<u32>("HLEN relaykit:v1:{default}:players") > crowd.waiting {
        crowd.poll_steadily(ROUND).await;
    }
    println!("while {leaving} more who stopped polling are purged, within {:.0?}:", start.elapsed());
    crowd.report();

    let growth = long / short;
    vec![(
        growth <= logarithm,
        format!("a poll's cost grows no faster than the logarithm, {logarithm:.2}: {growth:.2}"),
    )]
}
