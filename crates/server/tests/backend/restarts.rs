//! The default queue through `kill -9`, a damaged file and a disk that takes nothing.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::bans::{BANNED, MONTH, ban};
use crate::client::{Backend, configure, location};
use crate::matchmaker::seat;
use crate::site::{PROGRAM, Site, wait_until};

/// A backend that comes back at the same address.
struct Service {
    site: Site,
    address: SocketAddr,
}

impl Service {
    fn new(config: &str) -> Self {
        let site = Site::new("");
        configure(&site, config);
        // An IP address of its own, so that no other test takes the port while the backend is down.
        let ip = [127, 92, fastrand::u8(..), fastrand::u8(1..255)];
        Self { site, address: TcpListener::bind(SocketAddr::from((ip, 0))).unwrap().local_addr().unwrap() }
    }

    fn start(&self) -> Backend {
        self.start_in(Command::new(PROGRAM))
    }

    fn start_in(&self, command: Command) -> Backend {
        Backend(self.site.start_in(
            command,
            &format!("backend --dev --listen {}", self.address),
            "backend.toml",
        ))
    }

    /// What a start that fails says.
    fn refusal(&self) -> String {
        let flags = format!("backend --dev --config backend.toml --key-file key --listen {}", self.address);
        let mut command = Command::new("timeout");
        command.args(["30", PROGRAM]).args(flags.split(' ')).current_dir(self.site.path(""));
        let output = command.env("STATE_DIRECTORY", self.site.path("state")).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    }

    fn file(&self) -> PathBuf {
        self.site.path(&format!("state/{}-{}.queue", self.address.ip(), self.address.port()))
    }

    fn log(&self) -> String {
        fs::read_to_string(self.site.path("backend.log")).unwrap()
    }
}

#[test]
fn every_place_seat_and_ban_outlasts_a_kill_right_after_its_answer() {
    let service = Service::new(&location(4));
    let left = service.start().play("left");
    assert_eq!(service.start().send("DELETE /v1/play", "left", "", "").status, 204);
    let seats = ["a", "b", "c", "d"].map(|player| (player, service.start().play(player)));
    for (player, position) in ["w", "x", "y"].into_iter().zip(1..) {
        assert_eq!(service.start().play(player).json["position"], position);
    }
    assert_eq!(ban(&service.start(), "any", "x", MONTH).status, 200);

    let backend = service.start();
    for (player, position) in [("new", 3), ("y", 2), ("w", 1)] {
        assert_eq!(backend.play(player).json["position"], position);
    }
    assert_eq!((backend.play("x").refusal(), backend.refresh("left", &left).status), (BANNED, 410));
    for (player, seat) in &seats {
        assert_eq!(
            (backend.play(player).json["status"].as_str(), backend.refresh(player, seat).status),
            (Some("ready"), 200)
        );
    }
    backend.send("POST /v1/report", "any", "", r#"{"server": "one", "ended_match": "1"}"#);
    drop(backend);
    let backend = service.start();
    assert_eq!(backend.refresh("a", &seats[0].1).refusal(), (410, "seat_gone"));
    backend.ready("w");
}

#[test]
fn a_party_and_the_line_for_a_location_outlast_a_kill() {
    let far = location(9).replace("home", "far").replace("one", "two").replace("7777", "7778");
    let service = Service::new(&format!("{}{far}", location(1)));
    seat(&service.start(), "any", "one", json!([{"id": "ann", "attachment": "token"}]));
    let wish = r#"{"latencies": {"home": 20, "far": null}}"#;
    for (player, position) in [("first", 1), ("second", 2), ("second", 2), ("first", 1)] {
        assert_eq!(service.start().send("POST /v1/play", player, "", wish).json["position"], position);
    }
    assert_eq!(service.start().play("ann").json["attachment"], "token");
}

#[test]
fn the_clock_stands_still_while_the_backend_is_down() {
    let service = Service::new(&location(1));
    let backend = service.start();
    backend.ready("seated");
    backend.play("waiting");
    ban(&backend, "any", "month", MONTH);
    ban(&backend, "any", "hour", 3600);
    drop(backend);

    let library = Command::new("faketime").args(["now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    let mut later = Command::new(PROGRAM);
    later.env("LD_PRELOAD", String::from_utf8(library).unwrap().trim());
    later.envs([("FAKETIME", "+2d"), ("DONT_FAKE_MONOTONIC", "1")]);
    let backend = service.start_in(later);
    assert_eq!((backend.metric("seated_players"), backend.metric("waiting_players")), (1, 1));
    assert_eq!(
        (backend.play("month").refusal(), backend.play("hour").json["position"].as_u64()),
        (BANNED, Some(2))
    );
}

#[test]
fn a_poll_writes_nothing_and_the_file_stays_small() {
    let service = Service::new(&location(1));
    let (backend, seated) = (service.start(), "s".repeat(256));
    let seat = backend.ready(&seated);
    (0..100).for_each(|_| drop(backend.play("waiting")));
    assert_eq!(fs::read_to_string(service.file()).unwrap().matches("\"waiting\",{").count(), 1);

    let mut largest = 0;
    wait_until("the file is written anew", || {
        (0..100).for_each(|_| assert_eq!(backend.refresh(&seated, &seat).status, 200));
        let size = fs::metadata(service.file()).unwrap().len();
        size < std::mem::replace(&mut largest, size)
    });
    drop(backend);
    assert_eq!(service.start().play("new").json["position"], 2);
}

#[test]
fn a_full_disk_does_not_stop_play_and_is_tried_again() {
    let service = Service::new(&location(2));
    ban(&service.start(), "any", "cheat", MONTH);
    // Every write to it fails as on a full disk.
    let fill = || std::os::unix::fs::symlink("/dev/full", service.file().with_extension("queue.new"));
    fill().unwrap();
    let backend = service.start();
    assert_eq!(backend.play("cheat").refusal(), BANNED);
    backend.ready("a");
    assert!(service.log().contains("No space left"), "{}", service.log());
    wait_until("it is saved", || service.log().contains("saved again"));

    // Now the folder can't be made, as on a read-only disk.
    let folder = service.site.path("state");
    fs::rename(&folder, service.site.path("gone")).unwrap();
    wait_until("the folder is blocked", || {
        let _ = fs::remove_dir_all(&folder);
        fs::write(&folder, "").is_ok()
    });
    wait_until("it says so", || backend.metric("queue_unsaved") == 1);
    backend.ready("b");
    fs::remove_file(&folder).unwrap();
    wait_until("it is saved", || service.file().exists());
    wait_until("it says so", || backend.metric("queue_unsaved") == 0);
    drop(backend);
    let backend = service.start();
    assert_eq!(
        (backend.play("cheat").refusal(), backend.play("c").json["position"].as_u64()),
        (BANNED, Some(1))
    );
}

#[test]
fn a_file_that_is_cut_short_or_damaged_keeps_the_rest() {
    let service = Service::new(&location(1));
    let backend = service.start();
    ban(&backend, "any", "cheat", MONTH);
    backend.ready("seated");
    backend.play("waiting");
    drop(backend);
    let text = fs::read_to_string(service.file()).unwrap();
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    for index in 0..lines.len() {
        let (before, after) = (lines[..index].concat(), lines[index + 1..].concat());
        fs::write(service.file(), [before.as_bytes(), b"\xff\0\n", after.as_bytes()].concat()).unwrap();
        let backend = service.start();
        assert!(service.log().contains("is damaged"));
        assert_eq!(backend.play("cheat").status == 403, !lines[index].contains("cheat"), "{}", lines[index]);
        assert_eq!((backend.play("seated").status, backend.play("waiting").status), (200, 200));
        drop(backend);

        fs::write(service.file(), format!("{before}{}", &lines[index][..5])).unwrap();
        let backend = service.start();
        assert_eq!(backend.play("cheat").status == 403, before.contains("cheat"), "{before}");
    }
}

#[test]
fn a_file_of_another_backend_or_a_later_version_stops_the_start() {
    let service = Service::new(&location(1));
    let running = service.start();
    // As for two containers with one volume, where both have the same address.
    let lock = service.file().with_extension("queue.lock");
    let other = Service::new(&location(1));
    fs::create_dir(other.site.path("state")).unwrap();
    fs::hard_link(lock, other.file().with_extension("queue.lock")).unwrap();
    assert!(other.refusal().contains("another backend is using it"));

    drop(running);
    fs::write(service.file(), "relaykit-queue-v2\nanything").unwrap();
    assert!(service.refusal().contains("a later version"));
    assert_eq!(fs::read_to_string(service.file()).unwrap(), "relaykit-queue-v2\nanything");
}
