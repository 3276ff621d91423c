//! /metrics, /healthz and /readyz: one request a connection, on a thread of their own.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// One more ends the oldest, so slow clients can't keep a health check out.
const MAX_CONNECTIONS: usize = 16;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST: usize = 16 << 10;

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

    fn answer<B>(&self, request: &Request<B>) -> (StatusCode, String) {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into());
        }
        match request.uri().path() {
            "/metrics" => (StatusCode::OK, (self.metrics)()),
            "/readyz" => match self.is_draining.load(Relaxed).then_some("draining").or_else(&self.trouble) {
                Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
                None => (StatusCode::OK, "ok\n".into()),
            },
            "/healthz" => (StatusCode::OK, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into()),
        }
    }
}

/// Returns the address as bound.
pub fn serve(address: SocketAddr, pages: Arc<Pages>) -> Result<SocketAddr> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(TcpListener::bind(address));
    let listener = listener.with_context(|| format!("cannot serve metrics on {address}"))?;
    let address = listener.local_addr()?;
    let run = move || runtime.block_on(accept(listener, pages));
    thread::Builder::new().name("pages".into()).spawn(run).context("cannot start a thread")?;
    Ok(address)
}

async fn accept(listener: TcpListener, pages: Arc<Pages>) {
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, until some connection ends.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() == MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            _ = oldest.await;
        }
        open.push_back(tokio::spawn(serve_connection(stream, Arc::clone(&pages))));
    }
}

async fn serve_connection(stream: TcpStream, pages: Arc<Pages>) {
    let service = service_fn(|request| {
        let (status, body) = pages.answer(&request);
        let response = Response::builder().status(status).header(ALLOW, "GET, HEAD");
        let response = response.header(CONTENT_TYPE, format!("{}; charset=utf-8", prometheus::TEXT_FORMAT));
        async { Ok::<_, Infallible>(response.body(body).expect("the headers are valid")) }
    });
    let mut builder = http1::Builder::new();
    builder.keep_alive(false).half_close(true).title_case_headers(true).max_buf_size(MAX_REQUEST);
    // A client that is slow or gone harms only itself, so errors are not logged.
    _ = timeout(CONNECTION_TIMEOUT, builder.serve_connection(TokioIo::new(stream), service)).await;
}
