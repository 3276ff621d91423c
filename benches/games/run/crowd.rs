//! Five DDNet players behind one egress, though the server allows four an address. It bans one, and the others play on
//! through `kill -9` of the egress.

use std::fs;
use std::time::Duration;

use super::game::{Game, Screen};
use super::process::{Process, output_of, program};

const EGRESS: &str = "egress --key-file key --config config.toml --listen 127.0.0.1:7100";
const EDGE: &str = "edge --key-file key --listen 127.0.0.1:7000 --egress 127.0.0.1:7100";

pub fn play() -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let command = |variable, words: &str| {
        let mut command = program(variable);
        command.current_dir(folder).env("STATE_DIRECTORY", folder).args(words.split(' '));
        command
    };
    let start = |variable, words: &str, ready: &str| {
        let process = Process::start(&mut command(variable, words));
        let (line, _) = process.wait_for(|line| line.starts_with(ready)).expect("it starts");
        (process, line)
    };
    let relay = |words| start("RELAYKIT_SERVER", words, "{\"role").0;
    output_of(&mut command("RELAYKIT_SERVER", "keygen --out key"));
    fs::write(folder.join("config.toml"), "version = 1\nsessions.source_network = '127.64.0.0/10'").unwrap();
    let (server, screen, egress, _edge) =
        (Game::DdNet.serve(folder), Screen::open(), relay(EGRESS), relay(EDGE));
    let order = |line: &str| fs::write(folder.join("server/commands"), format!("{line}\n")).unwrap();

    // One after another, so that each has its number at the server.
    let mut players = Vec::from_iter((0..5).map(|number| {
        let plain = if number % 2 == 0 { " --plain" } else { "" };
        let token = format!(
            "token --key-file key --ttl 900 --player {number} --endpoint 127.0.0.1:7000 --server {}{plain}",
            Game::DdNet.server_address()
        );
        fs::write(folder.join(format!("{number}.json")), output_of(&mut command("RELAYKIT_SERVER", &token)))
            .unwrap();
        let (forwarder, address) =
            start("RELAYKIT_CLI", &format!("forward --details {number}.json --listen 127.0.0.1:0"), "127.");
        let settings = format!("player_name p{number}; cl_refresh_rate 60; cl_refresh_rate_inactive 60;");
        let client = screen.ddnet(address.parse().unwrap(), &folder.join(number.to_string()), &settings);
        let (line, _) =
            server.wait_for(|line| line.contains("player has entered the game")).expect("all five join");
        eprintln!("{line}");
        (client, forwarder)
    }));

    order("ban 0 5 cheating");
    players.remove(0).0.wait_for(|line| line.contains("You have been banned")).expect("the first is banned");
    let all_hear = |word: &str| {
        order(&format!("say {word}"));
        for (client, _) in &players {
            let (line, _) = client
                .wait_for(|line| line.contains(word) || line.contains("offline error"))
                .expect("it hears");
            assert!(line.contains(word), "{line}");
        }
    };
    all_hear("after-the-ban");

    drop(egress);
    let _egress = relay(EGRESS);
    all_hear("after-the-restart");
    // The server drops whoever it has not heard for so long.
    order("conn_timeout 5");
    std::thread::sleep(Duration::from_secs(7));
    all_hear("after-the-timeout");
    let dropped = Vec::from_iter(server.lines_so_far().filter(|line| line.contains("has left the game")));
    if dropped.len() != 1 {
        return Err(format!("DDNet: only the banned player should have left: {dropped:?}"));
    }
    eprintln!("DDNet: five joined, a ban hit one, and the others played on through kill -9 of the egress");
    Ok(())
}
