//! /metrics, /healthz and /readyz: one request a connection, on a few threads of their own.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::Process;
use crate::net::Role;

pub const THREADS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_REQUEST: usize = 16 << 10;

/// What the pages say of a process.
pub trait Watched {
    fn metrics(&self) -> String;
    fn is_draining(&self) -> bool;

    /// Any other reason not to send players here.
    fn trouble(&self) -> Option<&'static str> {
        None
    }
}

impl Watched for Process {
    fn metrics(&self) -> String {
        self.metrics.text(self.sessions().unwrap_or(0))
    }

    fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    /// One egress is enough. Otherwise a dead one would take every edge from the others' players too.
    fn trouble(&self) -> Option<&'static str> {
        let cut_off = matches!(self.role, Role::Edge(_)) && !self.egresses_up.load().values().any(|&up| up);
        cut_off.then_some("no egress answers")
    }
}

pub fn serve(process: &impl Watched, listener: &TcpListener) -> ! {
    loop {
        match listener.accept() {
            // A client that is slow or gone harms only itself.
            Ok((stream, _)) => drop(answer(process, stream)),
            Err(_) => thread::sleep(Duration::from_millis(100)),
        }
    }
}

fn answer(process: &impl Watched, mut stream: TcpStream) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let (mut bytes, mut len) = ([0; MAX_REQUEST], 0);
    let (head_only, (status, body)) = loop {
        // A timeout of zero is an error, which ends the connection at the deadline.
        stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        match stream.read(&mut bytes[len..])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            read => len += read,
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        match (request.parse(&bytes[..len]), request.method, request.path) {
            (Ok(httparse::Status::Partial), ..) if len < MAX_REQUEST => {}
            (Ok(httparse::Status::Complete(_)), Some(method), Some(target)) => {
                break (method == "HEAD", route(process, method, target));
            }
            _ => break (false, ("400 Bad Request", "expected an HTTP/1 request of at most 16 KiB\n".into())),
        }
    };
    let mut response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Connection: close\r\n\r\n",
        prometheus::TEXT_FORMAT,
        body.len()
    );
    if !head_only {
        response += &body;
    }
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all(response.as_bytes())
}

fn route(process: &impl Watched, method: &str, target: &str) -> (&'static str, String) {
    if !matches!(method, "GET" | "HEAD") {
        return ("405 Method Not Allowed", "use GET\n".into());
    }
    match target.split('?').next().unwrap_or_default() {
        "/metrics" => ("200 OK", process.metrics()),
        "/readyz" => match process.is_draining().then_some("draining").or_else(|| process.trouble()) {
            Some(reason) => ("503 Service Unavailable", format!("{reason}\n")),
            None => ("200 OK", "ok\n".into()),
        },
        "/healthz" => ("200 OK", "ok\n".into()),
        _ => ("404 Not Found", "try /metrics, /healthz or /readyz\n".into()),
    }
}
