//! The router through its public API, in virtual time.

mod attention;
mod framing;
mod health;
mod keepalives;
mod matches;
mod order;
mod policies;
mod status;
mod threads;
mod timers;
mod world;

use std::ops::Range;

use relaykit::policy::Policy;
use relaykit::{Addr, Details, Event, Router, RouterConfig};

const MS: u64 = 1_000;
const SECOND: u64 = 1_000_000;
const TOKEN: &[u8] = b"token";

fn relay(number: usize) -> Addr {
    format!("192.0.2.1:{}", 7000 + number).parse().unwrap()
}

fn details(relays: Range<usize>, token: &[u8]) -> Details {
    Details::new(relays.map(relay), token).unwrap()
}

/// Plain details for relays 0, 1 and 2 of relaykit's gateway, with its default limit.
fn our_details() -> Details {
    let json = r#"{"Endpoints": ["192.0.2.1:7000", "192.0.2.1:7001", "192.0.2.1:7002"],
        "PlayerGatewayToken": "dG9rZW4=", "Relays": "relaykit", "PacketsPerSecond": 8000}"#;
    Details::from_json(json.as_bytes(), None).unwrap()
}

/// It has been told that no edge is on the way.
fn on_our_gateway() -> Router {
    let router = router_with(|_| {});
    router.reset().unwrap();
    router.update(0, our_details()).unwrap();
    router.incoming(0, relay(0), &mut b"\x0d\0\0\0relayask\x01\0\0\x10\0\0\0\0\0".to_vec()).unwrap();
    router
}

/// A router with relays 0, 1 and 2, updated at time 0.
fn router_with(configure: impl FnOnce(&mut RouterConfig)) -> Router {
    let mut config = RouterConfig::default();
    configure(&mut config);
    let router = Router::new(config).unwrap();
    router.update(0, details(0..3, TOKEN)).unwrap();
    router
}

fn router(policy: impl Policy + 'static) -> Router {
    let router = router_with(|_| {});
    router.set_policy(0, Box::new(policy)).unwrap();
    router
}

fn send(router: &Router, now_us: u64) -> Addr {
    router.outgoing(now_us, b"input", &mut [0; 1024]).unwrap().to()[0]
}

fn all_events(router: &Router, now_us: u64) -> Vec<Event> {
    std::iter::from_fn(|| router.poll_event(now_us).unwrap()).collect()
}

fn is_no_change_of_state(event: &Event) -> bool {
    !matches!(event, Event::StateChanged { .. })
}

/// Without the changes of state, which have their own tests.
fn events(router: &Router, now_us: u64) -> Vec<Event> {
    all_events(router, now_us).into_iter().filter(is_no_change_of_state).collect()
}

fn gaps(times: &[u64]) -> Vec<u64> {
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// What happened during [`play`], each with its time.
#[derive(Default)]
struct Played {
    sent_to: Vec<(u64, Addr)>,
    events: Vec<(u64, Event)>,
}

impl Played {
    fn packets_to(&self, relay: Addr) -> usize {
        self.sent_to.iter().filter(|(_, to)| *to == relay).count()
    }

    fn all_kinds(&self) -> Vec<Event> {
        self.events.iter().map(|(_, event)| *event).collect()
    }

    fn kinds(&self) -> Vec<Event> {
        self.all_kinds().into_iter().filter(is_no_change_of_state).collect()
    }

    fn times_of(&self, wanted: Event) -> Vec<u64> {
        self.events.iter().filter(|(_, event)| *event == wanted).map(|(time, _)| *time).collect()
    }
}

/// Sends 50 packets a second. Each is answered at once by the relay that took it, if `is_alive` says so.
fn play(router: &Router, time: Range<u64>, is_alive: impl Fn(Addr) -> bool) -> Played {
    let mut played = Played::default();
    for now_us in time.step_by(20_000) {
        let to = send(router, now_us);
        if is_alive(to) {
            router.incoming(now_us, to, &mut [0]).unwrap();
        }
        played.sent_to.push((now_us, to));
        played.events.extend(all_events(router, now_us).into_iter().map(|event| (now_us, event)));
    }
    played
}
