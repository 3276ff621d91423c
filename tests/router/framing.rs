use std::time::Duration;

use relaykit::policy::Rotation;
use relaykit::{ErrorKind, Incoming, MAX_OVERHEAD, MAX_TOKEN_LEN, Mode};

use super::*;

fn server_of(router: &Router, now_us: u64, from: Addr) -> Option<Addr> {
    let mut datagram = *b"state";
    let incoming = router.incoming(now_us, from, &mut datagram).unwrap();
    assert_eq!(&datagram, b"state");
    let Incoming::Game(delivery) = incoming else { return None };
    assert_eq!(delivery.range(), 0..5);
    Some(delivery.server)
}

#[test]
fn every_way_of_framing_gives_the_token_then_the_payload() {
    let router = router_with(|_| {});
    let mut out = [0; 10];
    assert_eq!(router.outgoing(0, b"input", &mut out).unwrap().length, 10);
    assert_eq!(&out, b"tokeninput");
    assert_eq!(router.outgoing_slices(0, &[b"ou", b"", b"t"], &mut out).unwrap().length, 8);
    assert_eq!(&out[..8], b"tokenout");
    let mut buffer = *b".......input";
    assert_eq!(router.outgoing_in_place(0, &mut buffer, 7).unwrap().length, 10);
    assert_eq!(&buffer, b"..tokeninput");
}

#[test]
fn a_pick_keeps_its_token_across_an_update() {
    let router = router_with(|_| {});
    let pick = router.pick(0).unwrap();
    router.update(1, details(5..8, b"newer")).unwrap();
    let mut out = [0; 6];
    assert_eq!(router.frame(2, &pick, b"!", &mut out).unwrap().to(), [relay(0)]);
    assert_eq!(&out, b"token!");
    assert_eq!(format!("{pick:?}"), "Pick { to: 192.0.2.1:7000, .. }");
}

#[test]
fn the_largest_payload_fills_the_mtu_exactly() {
    let router = router_with(|config| config.mtu = Some(1280));
    let ipv6 = Details::parse(["[2001:db8::1]:1", "192.0.2.1:1"], &"A".repeat(1024)).unwrap();
    let guaranteed = router.info().unwrap().guaranteed_payload;
    for (details, headers) in [(details(0..3, TOKEN), 28), (ipv6, 48)] {
        router.update(0, details).unwrap();
        let largest = router.info().unwrap().max_payload;
        assert_eq!(router.outgoing(0, &vec![0; largest], &mut [0; 2000]).unwrap().length + headers, 1280);
        let error = router.outgoing(0, &vec![0; largest + 1], &mut [0; 2000]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PayloadTooLarge);
        assert!(error.to_string().contains(&largest.to_string()), "{error}");
    }
    let info = router.info().unwrap();
    assert_eq!((info.overhead, info.max_payload), (MAX_OVERHEAD, guaranteed));
}

#[test]
fn a_failed_call_changes_nothing() {
    let router = router_with(|config| (config.refuse_direct, config.mtu) = (true, Some(600)));
    router.set_policy(0, Box::new(Rotation::default())).unwrap();
    let kind = |result: relaykit::Result<()>| result.unwrap_err().kind();
    assert_eq!(kind(router.outgoing(0, b"input", &mut [0; 9]).map(drop)), ErrorKind::BufferTooSmall);
    assert_eq!(kind(router.outgoing_in_place(0, &mut [0; 9], 4).map(drop)), ErrorKind::BufferTooSmall);
    assert_eq!(kind(router.update(0, details(7..8, b""))), ErrorKind::DirectRefused);
    assert_eq!(kind(router.update(0, details(7..8, &[1; MAX_TOKEN_LEN]))), ErrorKind::InvalidInput);
    assert_eq!(kind(router.set_keepalive_payload(&[0; 600])), ErrorKind::PayloadTooLarge);

    assert_eq!((router.stats().unwrap().packets_sent, router.budget(0).unwrap()), (0, Some(100)));
    let mut out = [0; 5];
    assert_eq!(router.outgoing(0, b"", &mut out).unwrap().to(), [relay(0)]);
    assert_eq!(out, TOKEN);
}

#[test]
fn direct_mode_passes_packets_through_without_a_limit() {
    let router = Router::new(RouterConfig::default()).unwrap();
    router.update(0, details(4..5, b"")).unwrap();
    let mut out = [0; 5];
    for _ in 0..500 {
        assert_eq!(router.outgoing(0, b"input", &mut out).unwrap().to(), [relay(4)]);
    }
    assert_eq!(&out, b"input");
    assert_eq!((router.info().unwrap().mode, router.budget(0).unwrap()), (Mode::Direct, None));
    assert_eq!(events(&router, 0), []);
    assert_eq!(server_of(&router, 0, relay(4)), Some(relay(4)));
}

#[test]
fn the_canonical_address_outlives_its_relay_until_a_reset() {
    let router = router_with(|_| {});
    router.update(SECOND, details(5..8, TOKEN)).unwrap();
    assert_eq!(server_of(&router, SECOND, relay(6)), Some(relay(0)));

    router.reset().unwrap();
    assert_eq!(router.info().unwrap_err().kind(), ErrorKind::NoDetails);
    assert_eq!(server_of(&router, SECOND, relay(6)), None);
    assert_eq!(router.next_deadline(SECOND).unwrap(), None);
    router.update(SECOND, details(2..4, TOKEN)).unwrap();
    assert_eq!(router.info().unwrap().server, relay(2));

    assert_eq!(
        server_of(&router_with(|config| config.server = Some(relay(99))), 0, relay(1)),
        Some(relay(99))
    );
}

#[test]
fn removed_endpoints_are_heard_for_a_grace_period_and_strangers_never() {
    let router = router_with(|_| {});
    assert_eq!(server_of(&router, 0, relay(9)), None);
    router.update(SECOND, details(1..4, TOKEN)).unwrap();
    router.update(20 * SECOND, details(2..5, TOKEN)).unwrap();
    assert!(server_of(&router, 31 * SECOND - 1, relay(0)).is_some());
    assert_eq!(server_of(&router, 31 * SECOND, relay(0)), None);
    assert!(server_of(&router, 31 * SECOND, relay(1)).is_some());
    assert_eq!(router.stats().unwrap().foreign_received, 2);
}

#[test]
fn settings_out_of_range_are_named() {
    let refusal = |configure: fn(&mut RouterConfig)| {
        let mut config = RouterConfig::default();
        configure(&mut config);
        Router::new(config).unwrap_err().to_string()
    };
    assert_eq!(refusal(|config| config.mtu = Some(100)), "mtu is 100: it must be from 576 to 65535");
    assert!(refusal(|config| config.rate_limit = Some(10_001)).starts_with("rate_limit"));
    assert!(
        refusal(|config| config.keepalive_interval = Some(Duration::from_micros(1))).starts_with("keepalive")
    );
}
