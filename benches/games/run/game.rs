//! The programs, as Debian ships them. Each downloads something from its own server.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::process::{Process, at_home, output_of};

const MAPS: &str = "/usr/share/games/ddnet/data/maps";
const FILE_BYTES: usize = 10_000_000;
const DDNET_SETTINGS: &str = "gfx_fullscreen 0; gfx_screen_width 320; gfx_screen_height 240; gfx_refresh_rate 5; \
    gfx_backend opengl; snd_enable 0; cl_show_welcome 0; cl_map_download_url http://127.0.0.1:1";

#[derive(Clone, Copy, Debug)]
pub enum Game {
    /// A map, of which it throws away every piece that comes out of order.
    DdNet,
    /// A file over QUIC, with an acknowledgement for every other packet.
    Ngtcp2,
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn file() -> Vec<u8> {
    let mut bytes = vec![0; FILE_BYTES];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

pub struct Screen {
    _server: Process,
    display: String,
}

impl Screen {
    pub fn open() -> Self {
        let server = Process::start(Command::new("Xvfb").args(["-displayfd", "1", "-nolisten", "unix"]));
        let (number, _) = server.wait_for(|line| line.parse::<u32>().is_ok()).expect("Xvfb starts");
        Self { _server: server, display: format!(":{number}") }
    }

    pub fn show(&self, game: &mut Command) -> Process {
        Process::start(game.env("DISPLAY", &self.display).env("SDL_AUDIODRIVER", "dummy"))
    }

    /// Each of the `settings` ends in a semicolon.
    pub fn ddnet(&self, server: SocketAddr, folder: &Path, settings: &str) -> Process {
        write(&folder.join(".local/share/ddnet/ddnet-serverlist-urls.cfg"), b"https://127.0.0.1:1/none\n");
        let mut client = at_home("/usr/games/DDNet", folder);
        self.show(client.arg(format!("{DDNET_SETTINGS}; {settings} connect {server}")))
    }
}

impl Game {
    pub fn server_address(self) -> SocketAddr {
        ([127, 0, 0, 1], 8303).into()
    }

    /// Returns once the server listens.
    pub fn serve(self, folder: &Path) -> Process {
        let (folder, address) = (&folder.join("server"), self.server_address());
        match self {
            Self::DdNet => {
                let maps =
                    fs::read_dir(MAPS).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
                write(&folder.join("maps/custom.map"), &maps.max_by_key(Vec::len).unwrap());
                write(&folder.join("storage.cfg"), b"add_path .\n");
                let settings = format!(
                    "sv_register 0; sv_ipv4only 1; sv_map custom; sv_input_fifo commands; sv_port {}",
                    address.port()
                );
                Process::start_server(at_home("/usr/games/DDNet-Server", folder).arg(settings), address)
            }
            Self::Ngtcp2 => {
                write(&folder.join("file"), &file());
                let request =
                    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost";
                output_of(
                    at_home("openssl", folder)
                        .args(request.split(' '))
                        .args(["-keyout", "key", "-out", "cert"]),
                );
                let (ip, port) = (address.ip().to_string(), address.port().to_string());
                Process::start_server(
                    at_home("/usr/sbin/gtlsserver", folder)
                        .args(["-q", "-d", ".", &ip, &port, "key", "cert"]),
                    address,
                )
            }
        }
    }

    /// How long it took, if it finished.
    pub fn download(self, server: SocketAddr, folder: &Path) -> Option<Duration> {
        let folder = &folder.join("client");
        match self {
            Self::DdNet => {
                let screen = Screen::open();
                let client = screen.ddnet(server, folder, "");
                let (_, start) = client.wait_for(|line| line.contains("falling back to gameserver"))?;
                let (_, end) =
                    client.wait_for(|line| line.contains("loading done. datafile='downloadedmaps"))?;
                Some(end - start)
            }
            Self::Ngtcp2 => {
                let mut client = at_home("gtlsclient", folder);
                client.args(["-q", "--exit-on-all-streams-close", "--download", "."]);
                client.args([&server.ip().to_string(), &server.port().to_string(), "https://localhost/file"]);
                let start = Instant::now();
                Process::start(&mut client).wait_for(|_| false);
                let time = start.elapsed();
                fs::read(folder.join("file")).is_ok_and(|bytes| bytes == file()).then_some(time)
            }
        }
    }
}
