//! Another service on loopback, behind real TLS, that can also answer badly.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::http::{StatusCode, Uri};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::client::{SERVER_IP, openssl};
use crate::site::Site;

/// It replaces the answer, after the service has done its work.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Empty,
    Malformed,
    Huge,
    Slow,
    Status(u16),
}

pub const FAULTS: [Fault; 5] = [Fault::Empty, Fault::Malformed, Fault::Huge, Fault::Slow, Fault::Status(500)];

pub struct WebServer {
    pub url: String,
    pub fault: Arc<Mutex<Option<Fault>>>,
    _runtime: Runtime,
}

/// Writes `NAME.crt` and `NAME.key` for `ca`, and for `server` and `client`, which it signs. `stranger` signs itself.
pub fn make_certificates(site: &Site) {
    let signed =
        "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", "-days 2"), ("stranger", "-days 2"), ("server", signed), ("client", signed)] {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        openssl(site, &format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"));
    }
}

impl WebServer {
    /// `serve` gets the path and the body.
    pub fn start(
        site: &Site,
        is_mutual: bool,
        serve: impl Fn(&str, &[u8]) -> (u16, String) + Clone + Send + Sync + 'static,
    ) -> Self {
        let fault = Arc::new(Mutex::new(None));
        let current = Arc::clone(&fault);
        let routes = Router::new().fallback(async move |uri: Uri, body: Bytes| {
            let ((status, body), fault) = (serve(uri.path(), &body), *current.lock());
            let (status, body) = match fault {
                None => (status, body),
                Some(Fault::Empty) => (200, String::new()),
                Some(Fault::Malformed) => (200, format!("{{\"keys\": \"{SERVER_IP}\", \"ports\": 7")),
                Some(Fault::Huge) => (status, " ".repeat(2 << 20) + &body),
                Some(Fault::Status(status)) => (status, format!("at {SERVER_IP}")),
                Some(Fault::Slow) => {
                    tokio::time::sleep(Duration::from_secs(60)).await;
                    (status, body)
                }
            };
            (StatusCode::from_u16(status).unwrap(), body)
        });
        Self { fault, ..Self::with_routes(site, is_mutual, routes) }
    }

    pub fn with_routes(site: &Site, is_mutual: bool, routes: Router) -> Self {
        let (runtime, tls) = (Runtime::new().unwrap(), acceptor(|name| site.path(name), is_mutual));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, routes) = (tls.clone(), TowerToHyperService::new(routes.clone()));
                tokio::spawn(async move {
                    let stream = TokioIo::new(tls.accept(stream).await.ok()?);
                    http1::Builder::new().serve_connection(stream, routes).await.ok()
                });
            }
        });
        Self { url, fault: Arc::default(), _runtime: runtime }
    }
}

fn acceptor(path: impl Fn(&str) -> PathBuf, is_mutual: bool) -> TlsAcceptor {
    let certificate = |name| CertificateDer::from_pem_file(path(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    #[allow(deprecated, reason = "it is the provider that the program has")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let verifier = match is_mutual {
        true => {
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap()
        }
        false => WebPkiClientVerifier::no_client_auth(),
    };
    let key = PrivateKeyDer::from_pem_file(path("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config.with_client_cert_verifier(verifier);
    Arc::new(config.with_single_cert(vec![certificate("server.crt")], key).unwrap()).into()
}
