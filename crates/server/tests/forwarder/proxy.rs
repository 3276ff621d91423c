//! The proxy with TLS that a backend has in production. It can also answer in the backend's place.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Response, Uri};
use parking_lot::Mutex;

use crate::client::Backend;
use crate::site::Site;
use crate::web_server::{WebServer, make_certificates};

/// A status, a value for Retry-After, and a body.
pub type Refusal = (u16, &'static str, &'static str);

#[derive(Default)]
pub struct State {
    /// Each request's method and path, and when it came.
    pub requests: Vec<(String, Instant)>,
    /// Each is the answer to one request with that method and path.
    pub refusals: Vec<(&'static str, Refusal)>,
}

pub struct Proxy {
    pub web: WebServer,
    pub state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(site: &Site, backend: Backend) -> Self {
        make_certificates(site);
        let (state, backend) = (Arc::new(Mutex::new(State::default())), Arc::new(backend));
        let shared = (Arc::clone(&state), backend);
        let routes =
            Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
                let (route, state) = (format!("{method} {uri}"), &mut *shared.0.lock());
                state.requests.push((route.clone(), Instant::now()));
                if let Some(index) = state.refusals.iter().position(|(refused, _)| *refused == route) {
                    let (status, wait, body) = state.refusals.remove(index).1;
                    return Response::builder()
                        .status(status)
                        .header("Retry-After", wait)
                        .body(body.to_owned())
                        .unwrap();
                }
                let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
                let ticket = header("Relaykit-Ticket")
                    .map(|it| format!("Relaykit-Ticket: {it}\r\n"))
                    .unwrap_or_default();
                let bearer = header("Authorization").unwrap().strip_prefix("Bearer ").unwrap();
                let answer = shared.1.send(&route, bearer, &ticket, str::from_utf8(&body).unwrap());
                Response::builder().status(answer.status).body(answer.json.to_string()).unwrap()
            });
        Self { web: WebServer::with_routes(site, false, routes), state }
    }

    pub fn refuse(&self, route: &'static str, refusal: Refusal) {
        self.state.lock().refusals.push((route, refusal));
    }

    /// When each such request came.
    pub fn times(&self, route: &str) -> Vec<Instant> {
        self.state.lock().requests.iter().filter(|(seen, _)| seen == route).map(|&(_, at)| at).collect()
    }
}
