//! The C calls that a game makes for each packet and each tick never touch the heap.

#![allow(unsafe_code)]

#[cfg(feature = "native")]
mod egress;
#[cfg(feature = "native")]
mod native;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_void};
use std::ptr;

// Links the library, whose C functions are declared below.
use relaykit as _;

thread_local! {
    static HEAP_CALLS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator. The provided `realloc` calls these two.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_CALLS.set(HEAP_CALLS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_CALLS.set(HEAP_CALLS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const OK: i32 = 0;
const FOREIGN: i32 = 2;
/// Adaptive, Fallback and Rotation.
const POLICIES: [u32; 3] = [0, 1, 2];
/// Relay down, relay up, all silent, silence ended, refresh due and over the rate limit.
const EVENT_KINDS: [u32; 6] = [1, 2, 3, 4, 5, 6];

type Router = *mut c_void;
type Addr = [u32; 6];
/// A delivery or an event, whose kind comes first.
type Record = [u32; 16];
/// `relaykit_router_config`, and the places of some of its fields.
type Config = [u32; 25];
const POLICY: usize = 1;
const ALLOW_DUPLICATES: usize = 2;

fn config(settings: &[(usize, u32)]) -> Config {
    let mut config = Config::default();
    config[0] = size_of::<Config>() as u32;
    settings.iter().for_each(|&(place, value)| config[place] = value);
    config
}

#[repr(C)]
#[derive(Default)]
struct Route {
    length: u32,
    count: u32,
    to: [Addr; 2],
    reserved: [u32; 2],
}

unsafe extern "C" {
    fn relaykit_router_new(config: &Config, out: &mut Router) -> i32;
    fn relaykit_router_free(router: Router);
    fn relaykit_addr_parse(text: *const c_char, out: &mut Addr) -> i32;
    fn relaykit_router_update(
        router: Router,
        now_us: u64,
        endpoints: *const *const c_char,
        count: usize,
        token: *const c_char,
    ) -> i32;
    fn relaykit_router_outgoing(
        router: Router,
        now_us: u64,
        payload: *const u8,
        len: usize,
        datagram: *mut u8,
        capacity: usize,
        route: &mut Route,
    ) -> i32;
    fn relaykit_router_incoming(
        router: Router,
        now_us: u64,
        from: &Addr,
        datagram: *mut u8,
        len: usize,
        delivery: &mut Record,
    ) -> i32;
    fn relaykit_router_poll_transmit(
        router: Router,
        now_us: u64,
        datagram: *mut u8,
        capacity: usize,
        route: &mut Route,
    ) -> i32;
    fn relaykit_router_poll_event(router: Router, now_us: u64, event: &mut Record) -> i32;
}

struct Game {
    router: Router,
    relays: Vec<Addr>,
    now_us: u64,
    polls: bool,
    /// One bit for each kind.
    events_seen: u32,
}

impl Game {
    fn new(policy: u32, allow_duplicates: bool, relays: usize, polls: bool) -> Self {
        // SAFETY: a live router, and terminated strings.
        Self::with(
            &config(&[(POLICY, policy), (ALLOW_DUPLICATES, allow_duplicates.into())]),
            relays,
            polls,
            |router, endpoints| unsafe {
                relaykit_router_update(router, 0, endpoints, relays, c"dG9rZW4=".as_ptr())
            },
        )
    }

    fn with(
        config: &Config,
        relays: usize,
        polls: bool,
        update: impl Fn(Router, *const *const c_char) -> i32,
    ) -> Self {
        let texts: Vec<_> =
            (0..relays).map(|n| CString::new(format!("127.0.0.1:{}", 7000 + n)).unwrap()).collect();
        let endpoints: Vec<_> = texts.iter().map(|text| text.as_ptr()).collect();
        let (mut router, mut relays) = (ptr::null_mut(), vec![Addr::default(); relays]);
        // SAFETY: every pointer is to a live value of the header's layout.
        unsafe {
            assert_eq!(relaykit_router_new(config, &mut router), OK);
            assert_eq!(update(router, endpoints.as_ptr()), OK);
            for (&text, relay) in endpoints.iter().zip(&mut relays) {
                assert_eq!(relaykit_addr_parse(text, relay), OK);
            }
        }
        Self { router, relays, now_us: 0, polls, events_seen: 0 }
    }

    /// Each packet is answered at once, unless it went to one of the first `dead` relays.
    fn play(&mut self, seconds: u64, per_second: u64, dead: usize) {
        let (payload, mut datagram, mut route) = ([1; 200], [0; 1500], Route::default());
        for _ in 0..seconds * per_second {
            self.now_us += 1_000_000 / per_second;
            // SAFETY: as in `new`, with each buffer's own length.
            let status = unsafe {
                let out = datagram.as_mut_ptr();
                relaykit_router_outgoing(
                    self.router,
                    self.now_us,
                    payload.as_ptr(),
                    200,
                    out,
                    1500,
                    &mut route,
                )
            };
            assert_eq!(status, OK);
            for to in route.to[..route.count as usize].iter().filter(|to| !self.relays[..dead].contains(to)) {
                assert_eq!(self.receive(to), OK);
            }
            if self.polls {
                self.poll();
            }
        }
    }

    fn receive(&self, from: &Addr) -> i32 {
        // SAFETY: as in `play`.
        unsafe {
            relaykit_router_incoming(self.router, self.now_us, from, [2; 200].as_mut_ptr(), 200, &mut [0; 16])
        }
    }

    fn poll(&mut self) {
        let (mut datagram, mut route) = ([0; 1500], Route::default());
        // SAFETY: as in `play`.
        unsafe {
            while relaykit_router_poll_transmit(
                self.router,
                self.now_us,
                datagram.as_mut_ptr(),
                1500,
                &mut route,
            ) == OK
            {}
        }
        self.poll_events();
    }

    fn poll_events(&mut self) {
        let mut event = [0; 16];
        // SAFETY: as in `play`.
        while unsafe { relaykit_router_poll_event(self.router, self.now_us, &mut event) } == OK {
            self.events_seen |= 1 << event[0];
        }
    }
}

impl Drop for Game {
    fn drop(&mut self) {
        // SAFETY: it came from `relaykit_router_new`, and is not used again.
        unsafe { relaykit_router_free(self.router) }
    }
}

fn heap_calls_in(work: impl FnOnce()) -> u64 {
    let before = HEAP_CALLS.get();
    work();
    HEAP_CALLS.get() - before
}

#[test]
fn the_counter_sees_the_librarys_allocations() {
    let mut router = ptr::null_mut();
    // SAFETY: as in `Game::new`.
    let calls = heap_calls_in(|| unsafe {
        assert_eq!(relaykit_router_new(&config(&[]), &mut router), OK);
        relaykit_router_free(router);
    });
    assert!(calls > 0);
}

#[test]
fn a_match_with_every_kind_of_trouble_allocates_nothing() {
    for policy in POLICIES {
        let mut kinds = BTreeSet::new();
        for (allow_duplicates, relays) in [(false, 1), (false, 3), (true, 3), (false, 64)] {
            let mut game = Game::new(policy, allow_duplicates, relays, true);
            let calls = heap_calls_in(|| {
                game.play(5, 60, 0);
                game.play(20, 60, 1);
                game.play(20, 60, relays - 1);
                game.play(15, 60, relays);
                game.play(20, 5, 0);
                game.play(5, 128, 0);
                assert_eq!(game.receive(&[9; 6]), FOREIGN);
                // A sleep, which ends with a keepalive.
                game.now_us += 60_000_000;
                game.poll();
                game.play(5, 60, 0);
            });
            assert_eq!(calls, 0, "policy {policy}, {relays} relays, duplicates {allow_duplicates}");
            kinds.extend(EVENT_KINDS.into_iter().filter(|kind| game.events_seen >> kind & 1 == 1));
        }
        assert_eq!(kinds, EVENT_KINDS.into(), "policy {policy}");
    }
}

#[test]
fn an_event_queue_that_overflows_allocates_nothing() {
    for policy in POLICIES {
        let mut game = Game::new(policy, false, 3, false);
        // Each outage raises two events, and the queue holds 256.
        let calls = heap_calls_in(|| {
            for _ in 0..200 {
                game.play(12, 5, 3);
                game.play(1, 5, 0);
            }
        });
        assert_eq!(calls, 0, "policy {policy}");
        let mut waiting = 0;
        // SAFETY: as in `Game::new`.
        while unsafe { relaykit_router_poll_event(game.router, game.now_us, &mut [0; 16]) } == OK {
            waiting += 1;
        }
        assert_eq!(waiting, 256, "policy {policy}");
    }
}
