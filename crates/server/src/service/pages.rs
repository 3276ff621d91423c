//! /metrics, /healthz and /readyz.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use super::http::Site;

pub struct Pages {
    metrics: Box<dyn Fn() -> String + Send + Sync>,
    /// Any reason not to send players here, besides a drain.
    trouble: Box<dyn Fn() -> Option<&'static str> + Send + Sync>,
    pub is_draining: AtomicBool,
}

impl Pages {
    pub fn new(
        metrics: impl Fn() -> String + Send + Sync + 'static,
        trouble: impl Fn() -> Option<&'static str> + Send + Sync + 'static,
    ) -> Self {
        Self { metrics: Box::new(metrics), trouble: Box::new(trouble), is_draining: false.into() }
    }

    fn page(&self, request: &Parts) -> (StatusCode, String) {
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into());
        }
        match request.uri.path() {
            "/metrics" => (StatusCode::OK, (self.metrics)() + &log_metric()),
            "/readyz" => match self.is_draining.load(Relaxed).then_some("draining").or_else(&self.trouble) {
                Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
                None => (StatusCode::OK, "ok\n".into()),
            },
            "/healthz" => (StatusCode::OK, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into()),
        }
    }
}

fn log_metric() -> String {
    let (name, lines) = ("relaykit_log_lines_dropped_total", relaykit_common::log::dropped());
    format!("# HELP {name} Log lines that stderr did not take.\n# TYPE {name} counter\n{name} {lines}\n")
}

impl Site for Pages {
    const NAME: &str = "metrics";
    const MAX_CONNECTIONS: usize = 16;

    fn answer(&self, request: &Parts) -> Response<String> {
        let (status, body) = self.page(request);
        let response = Response::builder().status(status).header(ALLOW, "GET, HEAD");
        let response = response.header(CONTENT_TYPE, format!("{}; charset=utf-8", prometheus::TEXT_FORMAT));
        response.body(body).expect("the headers are valid")
    }
}
