//! The date is set forward in mid-match.

use std::process::Command;

use super::site::PROGRAM;
use super::*;

#[test]
fn tokens_outlast_a_step_of_the_clock_and_those_that_had_expired_stay_so() {
    let library = Command::new("faketime").args(["now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    let (site, library) = (Site::new(""), String::from_utf8(library).unwrap());
    let set_clock = |offset: &str| {
        fs::write(site.path("next"), offset).unwrap();
        fs::rename(site.path("next"), site.path("offset")).unwrap();
    };
    let start = |role: &str| {
        let mut command = Command::new(PROGRAM);
        command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", site.path("offset"));
        command.env("FAKETIME_NO_CACHE", "1").env("DONT_FAKE_MONOTONIC", "1");
        site.start_in(command, role, "config.toml")
    };
    // The tokens last 600 s.
    for (before, plays) in [("+0", true), ("+700", false)] {
        set_clock(before);
        let (gateway, egress) = (start("gateway"), start("egress"));
        let edge = start(&format!("edge --egress {}", egress.address));
        let games = [&gateway, &edge].map(|relay| (Game::new(&site, relay, 1), relay));
        let addresses = games.each_ref().map(|(game, relay)| plays.then(|| game.echo(0, relay)));
        set_clock("+1200");
        for ((game, relay), address) in games.iter().zip(addresses) {
            match address {
                Some(address) => {
                    assert_eq!((game.echo(0, relay), relay.drops("token_expired")), (address, 0))
                }
                None => game.is_refused(0, relay, "token_expired"),
            }
        }
    }
}
