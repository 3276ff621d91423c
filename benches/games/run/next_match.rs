//! OpenArena goes straight from one server to the next, with one socket and one forwarder. The first server is never
//! told and goes on sending. Its packets have higher numbers than the second's, so one of them would end the match.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use super::game::Screen;
use super::gateway::{Forwarder, Gateway, Mode};
use super::process::{Process, at_home};

const CLIENT_SETTINGS: &str = "+set r_norefresh 1 +set s_initsound 0 +set com_maxfps 30 +set cl_renderer opengl1 \
    +set r_fullscreen 0 +set r_mode 0 +set r_picmip 4";

struct OpenArena {
    process: Process,
    console: PathBuf,
}

impl OpenArena {
    fn start(program: &str, home: &Path, start: impl FnOnce(&mut Command) -> Process) -> Self {
        let process = start(at_home(program, home).args(["+set", "com_pipefile", "console"]));
        Self { process, console: home.join(".openarena/baseoa/console") }
    }

    fn serve(name: &str, address: SocketAddr, folder: &Path) -> Self {
        let port = address.port();
        let settings = format!("+set dedicated 1 +set net_port {port} +set sv_hostname {name} +map oa_dm1");
        Self::start("/usr/games/openarena-server", &folder.join(name), |command| {
            Process::start_server(command.args(settings.split(' ')), address)
        })
    }

    fn order(&self, line: &str) {
        fs::write(&self.console, format!("{line}\n")).unwrap();
    }
}

pub fn play(mode: Mode) -> Result<(), String> {
    change_servers(mode).map_err(|why| format!("OpenArena, {mode:?}: {why}"))?;
    eprintln!("OpenArena, {mode:?}: it went from one server to the next, and stayed");
    Ok(())
}

fn change_servers(mode: Mode) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let addresses = [27_970, 27_971].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let first = OpenArena::serve("first-server", addresses[0], folder);
    let second = OpenArena::serve("second-server", addresses[1], folder);
    let (gateway, screen) = (Gateway::start(folder), Screen::open());
    let lead_to =
        |server| Forwarder::set_details(folder, &gateway.details(mode, server, &Gateway::addresses()));

    lead_to(addresses[0]);
    let forwarder = Forwarder::start(folder, &[]);
    let entrance = forwarder.address.to_string();
    let client = OpenArena::start("/usr/games/openarena", &folder.join("client"), |command| {
        screen.show(command.args(CLIENT_SETTINGS.split(' ')).args(["+connect", &entrance]))
    });
    client.process.expect("entered the game")?;

    // The game's own query shows when the forwarder has read the file.
    lead_to(addresses[1]);
    let second_answers = |_| {
        client.order(&format!("serverstatus {entrance}"));
        sleep(Duration::from_millis(250));
        client.process.lines_so_far().any(|line| line.contains("second-server"))
    };
    if !(0..80).any(second_answers) {
        return Err("the second server never answered".into());
    }
    client.order(&format!("connect {entrance}"));
    let outcome = client.process.wait_for(|line| line.contains("entered the game") || line.contains("ERROR"));
    if !outcome.as_ref().is_some_and(|(line, _)| line.contains("entered the game")) {
        return Err(format!("it did not get into the second match: {:?}", outcome.map(|(line, _)| line)));
    }
    for word in ["one", "two", "three"] {
        sleep(Duration::from_secs(1));
        second.order(&format!("say heard-{word}"));
        client.process.expect(&format!("heard-{word}"))?;
    }
    for (server, why) in
        [(first, "the first server stopped sending"), (second, "the second server lost the player")]
    {
        if server.process.lines_so_far().any(|line| line.contains("ClientDisconnect")) {
            return Err(why.into());
        }
    }
    Ok(())
}
