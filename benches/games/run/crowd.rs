//! Five DDNet players join by the README's three commands, though the server allows four an address, and a sixth with a
//! plain token. The server bans one, and the others play on through `kill -9` of the gateway.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use super::game::{Game, Screen};
use super::process::{Process, output_of};

/// Those for the key, the gateway and the forwarder.
fn readme_commands() -> [String; 3] {
    let section = include_str!("../../../README.md").split_once("## Your own servers").unwrap().1;
    let block = section.split("```").nth(1).unwrap().replace("\\\n", "");
    let block = block.replace("127.0.0.1:7777", &Game::DdNet.server_address().to_string());
    Vec::from_iter(block.lines().skip(1).map(|line| line.trim_end_matches('&').to_owned()))
        .try_into()
        .unwrap()
}

pub fn play() -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let ours = ["RELAYKIT_SERVER", "RELAYKIT_CLI"]
        .map(|name| PathBuf::from(env::var_os(name).unwrap()).with_file_name(""));
    let path =
        env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let command = |line: &str| {
        let mut shell = Command::new("sh");
        shell
            .current_dir(folder)
            .env("PATH", &path)
            .env("STATE_DIRECTORY", folder)
            .args(["-c", &format!("exec {line}")]);
        shell
    };
    let start = |line: &str, ready: &str| {
        let process = Process::start(&mut command(line));
        let (line, _) = process.wait_for(|line| line.starts_with(ready)).expect("it starts");
        (process, line)
    };
    let [keygen, gateway, forward] = readme_commands();
    let start_gateway = || start(&gateway, "{\"role").0;
    output_of(&mut command(&keygen));
    let (server, screen, gateway) = (Game::DdNet.serve(folder), Screen::open(), start_gateway());
    let order = |line: &str| fs::write(folder.join("server/commands"), format!("{line}\n")).unwrap();

    // One after another, so that each has its number at the server.
    let mut players = Vec::from_iter((0..6).map(|number| {
        let player = format!("p{number}{}", if number == 5 { " --plain" } else { "" });
        let (forwarder, address) = start(&forward.replace("alice", &player).replace(":7778", ":0"), "127.");
        let settings = format!("player_name p{number}; cl_refresh_rate 60; cl_refresh_rate_inactive 60;");
        let client = screen.ddnet(address.parse().unwrap(), &folder.join(number.to_string()), &settings);
        let (line, _) =
            server.wait_for(|line| line.contains("player has entered the game")).expect("all join");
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

    drop(gateway);
    let _gateway = start_gateway();
    all_hear("after-the-restart");
    // The server drops whoever it has not heard for so long.
    order("conn_timeout 5");
    std::thread::sleep(Duration::from_secs(7));
    all_hear("after-the-timeout");
    let dropped = Vec::from_iter(server.lines_so_far().filter(|line| line.contains("has left the game")));
    if dropped.len() != 1 {
        return Err(format!("DDNet: only the banned player should have left: {dropped:?}"));
    }
    eprintln!(
        "DDNet: six joined with no setting, a ban hit one, and the others played on through kill -9 of the gateway"
    );
    Ok(())
}
