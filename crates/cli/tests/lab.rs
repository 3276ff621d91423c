//! `relaykit-cli lab`, driven as a script would.

use std::io::{BufRead, BufReader, Write};
use std::net::UdpSocket;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

fn lab(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_relaykit-cli"));
    command.arg("lab").args(args);
    command
}

struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    fn start(args: &[&str]) -> Self {
        let mut command = lab(args);
        command.args(["--duration", "60s"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn ask(&mut self, command: impl AsRef<[u8]>) -> Value {
        self.child.stdin.as_mut().unwrap().write_all(&[command.as_ref(), b"\n"].concat()).unwrap();
        self.read()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn player(details: &Value) -> &Value {
    &details["PlayerConnectionDetails"][0]
}

#[test]
fn commands_act_on_real_traffic() {
    let mut lab = Running::start(&["--direct", "--echo"]);
    let port = player(&lab.read())["Endpoints"][0]["Port"].as_u64().unwrap() as u16;
    let client = UdpSocket::bind("127.0.0.1:0").unwrap();
    client.connect(("127.0.0.1", port)).unwrap();
    client.set_read_timeout(Some(Duration::from_secs(20))).unwrap();

    assert_eq!(lab.ask("loss all 100% down")["ok"], true);
    client.send(b"lost").unwrap();
    while lab.ask("stats")["relays"][0]["down"]["lost"] == 0 {}
    assert_eq!(lab.ask("heal 0")["ok"], true);
    client.send(b"back").unwrap();
    let mut reply = [0; 4];
    client.recv(&mut reply).unwrap();
    assert_eq!(&reply, b"back");
    assert_eq!(lab.ask("quit")["gateway"]["delivered"], 2);
    assert!(lab.child.wait().unwrap().success());
}

#[test]
fn only_native_details_have_a_session_key() {
    let (native, plain) = (Running::start(&["--native"]).read(), Running::start(&[]).read());
    assert_eq!(player(&native)["SessionKey"].as_str().map(str::len), Some(24));
    assert_eq!(player(&native)["PlayerGatewayToken"].as_str().map(str::len), Some(72 / 3 * 4));
    assert!(player(&plain).get("SessionKey").is_none());
}

#[test]
fn the_schedule_runs_in_order_after_stdin_has_ended() {
    let args = ["--at", "0.2s", "revive 0", "--at", "100ms", "kill 0", "--duration", "300ms"];
    let output = lab(&args).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    let answers: Vec<Value> = text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers.len(), 3);
    for (answer, (command, at_ms)) in answers.iter().zip([("kill 0", 100), ("revive 0", 200), ("quit", 300)])
    {
        assert_eq!(answer["command"], command);
        assert!(answer["ok"] == true && answer["at_ms"].as_u64().unwrap() >= at_ms);
    }
}

#[test]
fn the_details_file_follows_commands_and_the_clock() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("details.json");
    let saved = || player(&serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap()).clone();
    let mut lab = Running::start(&["--details", path.to_str().unwrap(), "--token-lifetime", "300ms"]);
    let first = player(&lab.read()).clone();
    assert_eq!(saved()["Endpoints"], first["Endpoints"]);

    let replaced = player(&lab.ask("replace 1")).clone();
    let kept = [0, 1, 2].map(|relay| replaced["Endpoints"][relay] == first["Endpoints"][relay]);
    assert_eq!(kept, [true, false, true]);
    assert_ne!(replaced["PlayerGatewayToken"], first["PlayerGatewayToken"]);
    assert_eq!(saved()["Endpoints"], replaced["Endpoints"]);
    while saved()["PlayerGatewayToken"] == replaced["PlayerGatewayToken"] {
        assert_eq!(lab.ask("stats")["ok"], true);
    }
}

#[test]
fn the_library_reads_the_first_line_and_every_answer_with_details() {
    let mut lab = Running::start(&["--players", "2", "--relays", "5"]);
    for details in [lab.read(), lab.ask("details"), lab.ask("refresh"), lab.ask("replace")] {
        let details = relaykit::Details::from_json(details.to_string().as_bytes(), Some("player-2")).unwrap();
        assert_eq!(details.endpoints().len(), 5);
    }
}

#[test]
fn a_bad_command_is_answered_and_the_lab_goes_on() {
    let mut lab = Running::start(&[]);
    lab.read();
    for (command, cause) in [
        (&b"explode"[..], "unknown command"),
        (b"\xff\xfe", "unknown command"),
        (b"kill", "<RELAY>"),
        (b"kill 3", "from 0 to 2"),
        (b"kill 0 sideways", "up, down, both"),
        (b"loss 0 0.3", "percentage"),
        (b"delay 0 20", "unit"),
        (b"delay 0 2m", "from 0 to 60"),
        (&[b'x'; 5000], "1024 bytes"),
    ] {
        let answer = lab.ask(command);
        assert!(answer["ok"] == false && answer["error"].as_str().unwrap().contains(cause), "{answer}");
    }
    for command in
        ["\u{feff}kill 0 up\r", "\n# note\n jitter 1 0.5ms", "burst 2 5% 80ms", "retire", "refresh"]
    {
        assert_eq!(lab.ask(command)["ok"], true, "{command}");
    }
}

#[test]
fn bad_usage_exits_2_and_a_failure_1() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let folder = tempfile::tempdir().unwrap();
    for (args, code, cause) in [
        (&["--relays", "65"][..], 2, "from 1 to 64"),
        (&["--players", "0"], 2, "from 1 to 200"),
        (&["--tick-rate", "1001"], 2, "tick rate"),
        (&["--listen", "0.0.0.0:0"], 2, "loopback"),
        (&["--listen", "127.0.0.1:65535"], 2, "first port"),
        (&["--server", "127.0.0.1:0"], 2, "cannot be the game server"),
        (&["--echo", "--tick-rate", "5"], 2, "cannot be used with"),
        (&["--at", "1s", "kill 9"], 2, "no relay '9'"),
        (&["--at", "9s", "stats"], 2, "after the end"),
        (&["--relays", "1", "--listen", &taken], 1, "--listen"),
        (&["--details", folder.path().to_str().unwrap()], 1, "not a regular file"),
    ] {
        let output = lab(args).args(["--duration", "2s"]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && message.contains(cause), "{args:?}: {message}");
        assert!(output.stdout.is_empty());
    }
}
