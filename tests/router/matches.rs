//! What a match keeps until a reset, and what must not outlast one.

use std::sync::mpsc;

use relaykit::{ErrorKind, Incoming, LogLevel};

use super::*;

fn assert_refused_until_reset(router: &Router, weaker: Details, kind: ErrorKind) {
    let (before, (lines, logged)) = (router.info().unwrap(), mpsc::channel());
    router
        .set_logger(Some(Box::new(move |level, line| lines.send((level, line.to_owned())).unwrap())))
        .unwrap();
    assert_eq!(router.update(SECOND, weaker.clone()).unwrap_err().kind(), kind);
    let (level, line) = logged.try_recv().unwrap();
    assert!(level == LogLevel::Warning && line.contains("reset the router"), "{line}");
    router.close(SECOND).unwrap();
    assert_eq!(router.update(SECOND, weaker.clone()).unwrap_err().kind(), kind);
    assert_eq!(router.info().unwrap(), before);

    router.reset().unwrap();
    router.update(SECOND, weaker).unwrap();
    assert!(router.info().unwrap().overhead < before.overhead);
}

#[test]
fn a_relayed_match_does_not_become_direct() {
    assert_refused_until_reset(&router_with(|_| {}), details(7..8, b""), ErrorKind::DirectRefused);
}

#[cfg(feature = "native")]
#[test]
fn an_encrypted_match_does_not_become_plain_or_direct() {
    for (token, kind) in [(TOKEN, ErrorKind::InvalidInput), (b"", ErrorKind::DirectRefused)] {
        let router = router_with(|_| {});
        router.update(0, details(0..3, TOKEN).with_session_key("AAAAAAAAAAAAAAAAAAAAAA==").unwrap()).unwrap();
        assert_refused_until_reset(&router, details(7..8, token), kind);
    }
}

#[test]
fn what_comes_before_the_next_matchs_first_packet_is_left_from_the_last() {
    let router = router_with(|_| {});
    play(&router, 0..SECOND, |_| true);
    router.reset().unwrap();
    router.update(SECOND, details(0..3, b"next")).unwrap();
    assert_eq!(router.incoming(SECOND, relay(0), &mut [0]).unwrap(), Incoming::Consumed);
    assert_eq!(router.stats().unwrap().packets_refused, 1);
    let to = send(&router, SECOND);
    assert!(matches!(router.incoming(SECOND, to, &mut [0]).unwrap(), Incoming::Game(_)));
}
