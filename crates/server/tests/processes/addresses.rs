//! The IP address at which a game server on the egress's machine sees each player.

use std::collections::HashSet;
use std::net::IpAddr;

use super::*;

/// Each of the game's players gets an echo.
pub fn ips(game: &Game, relay: &Relay) -> HashSet<IpAddr> {
    (0..game.players.len()).map(|player| game.echo(player, relay).ip()).collect()
}

#[test]
fn five_players_have_five_addresses_with_no_setting() {
    let site = Site::new("");
    let gateway = site.start("gateway");
    for ip in ["127.0.0.1", "127.0.0.2"] {
        let server = UdpSocket::bind((ip, 0)).unwrap();
        let game = Game::on((server.local_addr().unwrap(), server), &site, &gateway, 5);
        assert_eq!(ips(&game, &gateway).len(), 5);
    }
    signal(&gateway, Signal::SIGINT);
    exits_cleanly(gateway);
    assert!(!fs::read_to_string(site.path("gateway.log")).unwrap().contains("players share"));
}

#[test]
fn a_network_of_one_address_is_shared_and_the_log_says_so() {
    let site = Site::new("sessions.source_network = '127.0.0.1/32'");
    let gateway = site.start("gateway");
    assert_eq!(ips(&Game::new(&site, &gateway, 2), &gateway), [[127, 0, 0, 1].into()].into());
    assert_eq!(logged(&site, "gateway", "players share an IP address")["address"], "127.0.0.1");
}
