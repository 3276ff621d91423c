//! Runs the queue's stories in memory, on Redis and on a Redis Cluster.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use relaykit_backend::provider::{Failure, Server};
use relaykit_backend::queue::{
    Ban, Closed, Cursor, Ending, Local, MAX_BANS, Member, ORDERS_PER_PAGE, OnDemand, Order, Outcome, Past,
    Queue, Redis, RedisUrl, Report, Rules, Seating, Standing, Store,
};

use crate::queue::{Lobby, rules, server, stories};
use crate::redis_server::RedisServer;
use crate::site::wait_until;

fn redis(server: &RedisServer, namespace: &str) -> Redis {
    Redis::new(vec![RedisUrl::parse(&server.url()).unwrap()], Vec::new(), namespace)
}

fn in_virtual_time(redis: Option<Redis>) -> Queue {
    let store = redis.map(|redis| Store::Redis(redis.on_callers_time().into()));
    Queue::with_prefix(store.unwrap_or(Store::Local(Local::default())), "test".into())
}

fn in_file(path: &Path) -> Queue {
    Queue::with_prefix(Store::Local(Local::open(path).unwrap()), "test".into())
}

/// Each story has two backends, and a namespace of its own.
async fn tell_on(server: &RedisServer) {
    let mut count = 0;
    stories(|| {
        count += 1;
        [(); 2].map(|()| in_virtual_time(Some(redis(server, &format!("story{count}"))))).into()
    })
    .await;
}

fn assert_all_but_bans_expire(server: &RedisServer) {
    let keys: Vec<String> = server.ask("KEYS *");
    assert!(!keys.is_empty());
    for key in keys {
        assert!(key.starts_with("relaykit:v1:{story"), "{key}");
        let life = if key.ends_with(":bans") { -1..=-1 } else { 1..=3600 };
        assert!(life.contains(&server.ask::<i64>(&format!("TTL {key}"))), "{key}");
    }
}

#[tokio::test]
async fn in_memory() {
    stories(|| vec![in_virtual_time(None)]).await;
}

#[tokio::test]
async fn on_redis() {
    let server = RedisServer::start(&[]);
    tell_on(&server).await;
    assert_all_but_bans_expire(&server);
}

#[tokio::test]
async fn on_a_redis_cluster() {
    let nodes = [(); 3].map(|()| RedisServer::start(&["--cluster-enabled", "yes"]));
    for (index, node) in nodes.iter().enumerate() {
        let slots = String::from_iter((index * 5462..16_384).take(5462).map(|slot| format!(" {slot}")));
        node.ask::<()>(&format!("CLUSTER ADDSLOTS{slots}"));
        node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port));
    }
    let is_whole = |node: &RedisServer| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
    wait_until("the cluster forms", || nodes.iter().all(is_whole));
    let rights = |rights| nodes.iter().for_each(|node| node.ask(&format!("ACL SETUSER default {rights}")));
    rights("-@dangerous +acl");
    tell_on(&nodes[0]).await;
    rights("+@all");
    // The namespaces fall on every node, though the backends were told of one.
    nodes.iter().for_each(assert_all_but_bans_expire);
}

#[tokio::test]
async fn a_server_is_closed_as_far_as_the_backends_agree() {
    let redis_server = RedisServer::start(&[]);
    let backend = |name: &str| {
        Queue::with_prefix(Store::Redis(redis(&redis_server, "shared").on_callers_time().into()), name.into())
    };
    let (one, other, servers) =
        (backend("one"), backend("other"), [server("a", "x", 9), server("b", "y", 9)]);
    let mut lobby = Lobby::open(vec![backend("one")], rules(), &servers).await;
    let (down, draining) = ([("a", Closed::Down)].into(), [("a", Closed::Draining)].into());
    let (up, rules) = (BTreeMap::new(), rules());
    let verdicts =
        [(Some(&up), "a", "a"), (Some(&draining), "b", "a"), (None, "b", "b"), (Some(&down), "b", "b")];
    for (index, (verdict, newcomer, playing)) in verdicts.into_iter().enumerate() {
        for backend in [&one, &other] {
            backend.tick(lobby.now, &rules, 0, 0).await.unwrap();
            backend.close(lobby.now, &rules, None).await.unwrap();
        }
        lobby.seat(&format!("playing {index}"), &["x", "y"]).await;
        one.close(lobby.now, &rules, Some(&down)).await.unwrap();
        other.close(lobby.now, &rules, verdict).await.unwrap();
        assert_eq!(lobby.seat(&format!("newcomer {index}"), &["x", "y"]).await.match_id, newcomer);
        assert_eq!(lobby.seat(&format!("playing {index}"), &[]).await.match_id, playing);
    }

    // A backend that has died has no say.
    other.close(lobby.now, &rules, Some(&up)).await.unwrap();
    for _ in 0..3 {
        lobby.now += Duration::from_secs(1);
        one.tick(lobby.now, &rules, 0, 0).await.unwrap();
    }
    one.close(lobby.now, &rules, Some(&down)).await.unwrap();
    assert_eq!(lobby.seat("last", &["x", "y"]).await.match_id, "b");
}

#[tokio::test]
async fn redis_goes_by_its_own_clock() {
    let servers = [server("a", "x", 999)];
    let server = RedisServer::start(&[]);
    let rules = Rules { admit_per_second: 1, ..rules() };
    let mut lobby =
        Lobby::open(vec![Queue::new(Store::Redis(redis(&server, "clock").into()))], rules, &servers).await;
    let start = std::time::Instant::now();
    let mut admitted = 0;
    for player in 0..100 {
        lobby.now += Duration::from_secs(1);
        admitted += u64::from(matches!(lobby.poll(&player.to_string()).await, Standing::Ready(_)));
    }
    assert!((1..=2 + start.elapsed().as_secs()).contains(&admitted), "{admitted}");
}

#[tokio::test]
async fn the_queue_starts_afresh_when_redis_evicts_a_key() {
    let (redis_server, servers) = (RedisServer::start(&[]), [server("a", "x", 1)]);
    let backend = || vec![in_virtual_time(Some(redis(&redis_server, "evicted")))];
    for key in ["state", "players", "line", "deadlines", "matches", "members"] {
        // It asserts that the queue is new.
        let mut lobby = Lobby::open(backend(), rules(), &servers).await;
        assert!(matches!(lobby.poll("seated").await, Standing::Ready(_)));
        assert!(matches!(lobby.poll("waiting").await, Standing::Waiting { position: 1, .. }));
        assert_eq!(redis_server.ask::<u8>(&format!("DEL relaykit:v1:{{evicted}}:{key}")), 1);
    }
    Lobby::open(backend(), rules(), &servers).await;
}

#[tokio::test]
async fn after_a_loss_of_the_queue_a_reader_gets_every_order_again() {
    let (redis_server, servers) = (RedisServer::start(&[]), [server("a", "x", 1)]);
    let mut lobby =
        Lobby::open(vec![in_virtual_time(Some(redis(&redis_server, "lost")))], rules(), &servers).await;
    lobby.seat("cheat", &[]).await;
    lobby.ban("cheat", 60).await;
    let cursor = &mut Cursor::default();
    let mut orders = lobby.orders(cursor).await;
    assert_eq!(orders.len(), 2);

    redis_server.ask::<()>("DEL relaykit:v1:{lost}:state");
    // The clock is set back too, and the new order still comes last.
    lobby.now -= Duration::from_secs(5);
    orders.push(Order::Ban(lobby.ban("other", 60).await));
    assert_eq!(lobby.orders(cursor).await, orders);
}

#[tokio::test]
async fn bans_have_a_limit_and_lifting_one_makes_room() {
    let redis_server = RedisServer::start(&[]);
    for queue in [None, Some(redis(&redis_server, "full"))].map(in_virtual_time) {
        let lobby = Lobby::open(vec![queue], rules(), &[]).await;
        let (queue, now, rules, first) = (&lobby.backends[0], lobby.now, rules(), lobby.ban("0", 60).await);
        let bans = Vec::from_iter((0..MAX_BANS).map(|n| Ban { player: n.to_string(), ..first.clone() }));
        for some in bans.chunks(ORDERS_PER_PAGE as usize) {
            queue.restore_bans(now, &rules, some).await.unwrap();
        }
        let ban =
            async |player| queue.ban(now, &rules, player, Duration::from_secs(99)).await.unwrap().is_some();
        assert!(!ban("more").await && ban("0").await);
        assert!(queue.lift(now, &rules, "1").await.unwrap());
        assert!(ban("more").await && !ban("1").await);
    }
}

#[tokio::test]
async fn a_stale_spare_server_in_a_stored_queue_is_not_overfilled() {
    let (redis_server, servers) = (RedisServer::start(&[]), [server("a", "x", 1)]);
    let backend = || in_virtual_time(Some(redis(&redis_server, "stale")));
    let mut lobby = Lobby::open(vec![backend()], rules(), &servers).await;
    lobby.seat("seated", &[]).await;
    let mut connection = redis::Client::open(redis_server.url()).unwrap().get_connection().unwrap();
    redis::Cmd::zadd("relaykit:v1:{stale}:spare", "x 999999 a", 0).exec(&mut connection).unwrap();
    let key = "relaykit:v1:{stale}:state";
    let state = redis_server.ask::<String>(&format!("GET {key}")).replace('{', r#"{"silent":1,"#);
    redis_server.ask::<()>(&format!("SET {key} {state}"));

    let started = backend();
    started.tick(lobby.now, &rules(), 0, 0).await.unwrap();
    started.list(lobby.now, &rules(), &servers).await.unwrap();
    assert!(matches!(lobby.poll("newcomer").await, Standing::Waiting { position: 1, .. }));
    assert_eq!(started.tick(lobby.now, &rules(), 0, 0).await.unwrap().silent, 0);
}

#[tokio::test]
async fn memory_and_redis_answer_random_steps_alike() {
    let redis_server = RedisServer::start(&[]);
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = tempfile::TempDir::new().unwrap();
        let (file, mut restarts) = (folder.path().join("queue"), 0);
        let mut queues = [in_file(&file), in_virtual_time(Some(redis(&redis_server, &seed.to_string())))];
        let mut rules =
            Rules { admit_per_second: 3, max_waiting: 20, patience_ms: 4000, seat_ms: 9000, ..rules() };
        let (mut now, mut seats, mut placements) =
            (Duration::from_secs(1_800_000_000), Vec::new(), Vec::new());
        macro_rules! both {
            ($step:ident($($argument:expr),*)) => {{
                let answer = queues[0].$step(now, &rules, $($argument),*).await.unwrap();
                assert_eq!(answer, queues[1].$step(now, &rules, $($argument),*).await.unwrap(), "seed {seed}");
                answer
            }};
        }
        rules.on_demand = (seed % 2 == 1).then_some(OnDemand { players: 3, gather_ms: 700 });
        rules.skip_silent = seed == 4;
        both!(tick(0, 0));
        let (mut cursor, mut orders) = (Cursor::default(), 0);
        for _ in 0..2000 {
            let jump = if random.u8(..100) == 0 { 6000 } else { 100 };
            now = now + Duration::from_millis(random.u64(..jump))
                - Duration::from_millis(random.u64(..jump / 2));
            rules.native = random.bool();
            let player = format!("{} é\0\"", random.u8(..30));
            let place = |random: &mut fastrand::Rng| ["x", "x-1", "y"][random.usize(..3)].to_owned();
            rules.token_ms = random.u64(1000..9000);
            match random.u8(..111) {
                100..102 => {
                    let length = Duration::from_millis(random.u64(1..5000));
                    both!(ban(&player, length));
                }
                102 => _ = both!(lift(&player)),
                103 => {
                    let decided_ms = now.as_millis() as u64 - random.u64(..2000);
                    let (until_ms, kept_ms) = (random.u64(..2) * (decided_ms + 3000), decided_ms + 3000);
                    let bans = [Ban { player, until_ms, decided_ms, kept_ms }];
                    both!(restore_bans(&bans));
                }
                104 if random.u8(..2) == 0 => _ = both!(bans(Cursor::default())),
                // A restart, with the file as `kill -9` would leave it. It gives those who wait more time, so they leave.
                104 => {
                    for player in (0..30).map(|n| format!("{n} é\0\"")) {
                        if let Standing::Waiting { .. } = both!(poll(&player, &[])) {
                            both!(leave(&player));
                        }
                    }
                    both!(tick(0, 0));
                    // The clock is saved together with a change.
                    both!(ban(&format!("at restart {restarts}"), Duration::from_millis(1)));
                    let copy = |number: u32| file.with_extension(number.to_string());
                    fs::copy(if restarts == 0 { file.clone() } else { copy(restarts) }, copy(restarts + 1))
                        .unwrap();
                    restarts += 1;
                    queues[0] = in_file(&copy(restarts));
                }
                108.. => {
                    let mut member = |n| Member {
                        id: format!("{n} é\0\""),
                        attachment: random.bool().then(|| player.clone()),
                    };
                    let party = Vec::from_iter((seats.len() % 28..).take(1 + orders % 3).map(&mut member));
                    let server = format!("s{}", random.u8(..5));
                    if let Seating::Seated(given) = both!(seat(&server, &party)) {
                        seats.extend(party.into_iter().map(|member| member.id).zip(given));
                    }
                }
                97 => {
                    let egresses = BTreeMap::from_iter(
                        (random.u8(..2)..4).map(|id| (format!("é {id}"), random.u8(..4) == 0)),
                    );
                    both!(hear(&egresses));
                }
                105.. => {
                    let page = both!(orders(cursor));
                    (cursor, orders) = (page.cursor, orders + page.orders.len());
                }
                0..55 => {
                    let latencies =
                        Vec::from_iter((0..random.u32(..3)).map(|ms| (place(&mut random), ms * 45 + 1)));
                    if let Standing::Ready(seat) | Standing::Returned(seat) = both!(poll(&player, &latencies))
                    {
                        seats.push((player, seat));
                    }
                }
                55..75 => {
                    placements.extend(both!(tick(2, 1)).leases.into_iter().map(|lease| lease.placement.id))
                }
                75..80 => _ = both!(leave(&player)),
                80..87 if !seats.is_empty() => {
                    let (player, seat) = &seats[random.usize(seats.len().saturating_sub(30)..seats.len())];
                    both!(keep(player, seat, now - Duration::from_secs(1)));
                    both!(rejoin(player, seat));
                }
                87..91 => {
                    let report = Report {
                        server: format!("s{}", random.u8(..5)),
                        cpu_permille: random.bool().then(|| random.u64(300..750)),
                        ended_match: random.bool().then(|| random.u8(..12).to_string()),
                    };
                    both!(report(&report));
                }
                91..93 if rules.on_demand.is_none() => {
                    let mut one = |index| Server {
                        reserved: random.u8(..5) == 0,
                        ..server(&format!("s{index}"), &place(&mut random), random.u32(..6))
                    };
                    let servers = Vec::from_iter((seats.len() % 2..4).map(&mut one));
                    both!(list(&servers));
                }
                93..95 if rules.on_demand.is_none() => {
                    let closed = [("s1", Closed::Draining), ("s2", Closed::Down), ("s0", Closed::Lost)]
                        .into_iter()
                        .filter(|_| random.bool());
                    let closed = closed.collect();
                    both!(close(Some(&closed)));
                }
                95 => {
                    let ending =
                        random.bool().then(|| Ending { id: "0".into(), at_ms: now.as_millis() as u64 });
                    let servers = [("s3".to_owned(), Past { reports_load: random.bool(), ending })].into();
                    both!(recover(200, &servers));
                }
                // Long enough for servers to fall silent.
                96 if random.u8(..4) == 0 => {
                    for _ in 0..12 {
                        now += Duration::from_secs(2);
                        both!(tick(0, 1));
                    }
                }
                _ if !placements.is_empty() => {
                    let id = placements.swap_remove(random.usize(..placements.len()));
                    let player_sessions =
                        BTreeMap::from_iter((0..20).map(|n| (format!("{n} é\0\""), n.to_string())));
                    let outcome = match random.u8(..5) {
                        2 => Outcome::NoRoom { after_ms: 100 },
                        0 => Outcome::Failed { failure: Failure::Cancelled },
                        1 => Outcome::Later { started: random.bool(), after_ms: 300 },
                        _ => Outcome::Placed { session: id.clone(), location: None, player_sessions },
                    };
                    both!(settle(&id, outcome.clone()));
                }
                _ => {}
            }
        }
        assert!(seats.len() > 30, "seed {seed} seated only {}", seats.len());
        assert!(restarts > 2, "seed {seed} restarted only {restarts} times");
        assert!(orders > 30, "seed {seed} made only {orders} orders");
    }
}
