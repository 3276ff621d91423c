//! A game gets `kill -9` and starts again. Its server still holds the dead connection, and must let it in at once.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::gateway::{Forwarder, Gateway, Mode};
use super::process::{Process, at_home};

const ROUNDS: usize = 20;
/// Doom asks again after this long, so its first packet must be answered. That takes a few hundredths of it.
const LIMIT: Duration = Duration::from_secs(1);
const GODOT_PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bindings/godot");
const DOOM_OPTIONS: &str =
    "-iwad /usr/share/games/doom/freedm.wad -nogui -nosound -nomouse -window -deathmatch -nodes 3";

#[derive(Clone, Copy, Debug)]
pub enum Game {
    /// Its server ignores a request from an address that has a seat.
    ChocolateDoom,
    /// It takes the dead connection's messages for its own, if they reach it.
    GodotEnet,
}

/// The first run of a game ends early, so that the second counts past the messages which the first left behind.
#[derive(Clone, Copy)]
enum Run {
    First = 5,
    Second = 60,
}

impl Game {
    fn serve(self, address: SocketAddr, folder: &Path) -> Process {
        let port = address.port().to_string();
        let mut command = match self {
            Self::ChocolateDoom => {
                let mut command = at_home("/usr/games/chocolate-server", folder);
                command.args(["-privateserver", "-port", &port]);
                command
            }
            Self::GodotEnet => godot("tests/stream_server.gd", address, folder),
        };
        Process::start_server(&mut command, address)
    }

    /// Returns the game, still playing, and the time from just before its first packet until it was in.
    fn join(self, server: SocketAddr, folder: &Path, run: Run) -> Result<(Process, Duration), String> {
        let (mut command, connecting, connected) = match self {
            Self::ChocolateDoom => {
                let mut command = at_home("stdbuf", folder);
                command.args(["-oL", "/usr/games/chocolate-doom"]).args(DOOM_OPTIONS.split(' '));
                command.args(["-connect", &server.to_string()]).env("SDL_VIDEODRIVER", "dummy");
                (command, "NET_Init", "Connected to")
            }
            Self::GodotEnet => (godot("tests/stream_client.gd", server, folder), "connecting", "connected"),
        };
        let game = Process::start(&mut command);
        let start = game.expect(connecting)?;
        let time = game.expect(connected)? - start;
        if let Self::GodotEnet = self {
            game.expect(&format!("received {}.", run as u32))?;
        }
        Ok((game, time))
    }
}

fn godot(script: &str, server: SocketAddr, folder: &Path) -> Command {
    let mut command = at_home("godot3-server", folder);
    command.args(["--path", GODOT_PROJECT, "--script", script]).env("SERVER_PORT", server.port().to_string());
    command
}

pub fn play(game: Game) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (folder, address) = (folder.path(), ([127, 0, 0, 1], 2342).into());
    // `after_kill` says where to connect next. Each round has a new server, since dead players keep their seats
    // with no relay too, and Doom has four.
    let round = |entrance, after_kill: &mut dyn FnMut() -> SocketAddr| {
        let _server = game.serve(address, folder);
        drop(game.join(entrance, folder, Run::First).map_err(|why| format!("before the kill: {why}"))?);
        let (_game, time) = game.join(after_kill(), folder, Run::Second)?;
        if time < LIMIT { Ok(time) } else { Err(format!("the rejoin took {time:.2?}")) }
    };
    let direct = round(address, &mut || address).map_err(|why| format!("{game:?}, with no relay: {why}"))?;

    let gateway = Gateway::start(folder);
    Forwarder::set_details(folder, &gateway.details(Mode::Native, address, &Gateway::addresses()));
    let mut forwarder = Forwarder::start(folder, &[]);
    let mut slowest = Duration::ZERO;
    for number in 0..ROUNDS {
        // One forwarder sees all the first half, so that its dead sockets add up.
        let forwarder_dies = number >= ROUNDS / 2;
        let time = round(forwarder.address, &mut || {
            if forwarder_dies {
                forwarder.process.kill();
                forwarder = Forwarder::start(folder, &[]);
            }
            forwarder.address
        });
        let fate = if forwarder_dies { "dies too" } else { "lives on" };
        slowest = slowest
            .max(time.map_err(|why| format!("{game:?}, round {number}, the forwarder {fate}: {why}"))?);
    }
    eprintln!("{game:?}: {ROUNDS} rejoins, the slowest in {slowest:.0?}; with no relay, {direct:.0?}");
    Ok(())
}
