use std::time::Duration;

use relaykit_backend::queue::Seat;
use relaykit_keys::Keys;
use relaykit_keys::fixtures::keys;
use relaykit_keys::ticket::{self, Fault, seal};

fn open(keys: &Keys, now: Duration, player: &str, ticket: &[u8]) -> Result<Seat, Fault> {
    ticket::open(keys, now, player, ticket).map(|(seat, _)| seat)
}

/// Players hold tickets across an upgrade.
#[test]
fn a_ticket_of_version_1_opens() {
    let ticket = "AfyjBwQAAAAAAAAAAAAAAAD8JnYLtMSqk2iJMHn_D9hl9_Noh4SR6Q96zbAe8jOnRbYA2RwIDkKybYiZ5mjK9ikp0KLJPI9FUld\
                      Pwp6kLAzqYry_0S5Nptzb06sTXOHw7VOpnomojQ";
    let seat = open(&keys(), Duration::ZERO, "alice", ticket.as_bytes()).unwrap();
    assert_eq!(seat.native, None);
    assert_eq!([seat.id, seat.match_id, seat.session, seat.player_session.unwrap()], ["1-1", "m", "s", "p"]);
}

#[test]
fn a_ticket_opens_only_whole_in_time_and_for_its_player() {
    let (id, match_id, session) = ("1-1".into(), "m".into(), "s".into());
    let seat = Seat {
        id,
        match_id,
        session,
        location: None,
        player_session: Some("p".into()),
        native: Some(false),
        attachment: None,
    };
    let (now, expiry) = (Duration::from_secs(9), Duration::from_secs(10));
    let ticket = seal(&keys(), "alice", &seat, expiry).into_bytes();

    assert_eq!(open(&keys(), now, "alice", &ticket), Ok(seat));
    assert_eq!(open(&keys(), expiry, "alice", &ticket), Err(Fault::Expired));
    assert_eq!(open(&keys(), now, "alic", &ticket), Err(Fault::Invalid));
    assert_eq!(open(&Keys::parse(&Keys::generate()).unwrap(), now, "alice", &ticket), Err(Fault::Invalid));
    for index in 0..ticket.len() {
        let mut changed = ticket.clone();
        changed[index] = if changed[index] == b'A' { b'Q' } else { b'A' };
        assert_eq!(open(&keys(), now, "alice", &changed), Err(Fault::Invalid));
        assert_eq!(open(&keys(), now, "alice", &ticket[..index]), Err(Fault::Invalid));
    }
}
