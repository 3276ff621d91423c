//! JWTs, signed by openssl and ring, and not by the library that checks them.

use std::fs;
use std::sync::Arc;
use std::time::SystemTime;

use base64::prelude::*;
use parking_lot::Mutex;
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::client::{Backend, configure, location, openssl};
use crate::site::{Site, wait_until};
use crate::web_server::{FAULTS, Fault, WebServer, make_certificates};

pub const SECRET: &str = "a secret of the login service, long enough";

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn jwt(header: Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
    format!("{message}.{}", encode(sign(message.as_bytes())))
}

fn hs256(secret: impl AsRef<[u8]>, claims: &Value) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref());
    jwt(json!({"alg": "HS256"}), claims, |message| hmac::sign(&key, message).as_ref().into())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// A JWT for a config that has only `SECRET`.
pub fn login(player: &str) -> String {
    hs256(SECRET, &json!({"sub": player, "exp": now() + 600}))
}

/// Good claims, but for these. Null takes one out.
fn claims(changes: Value) -> Value {
    let mut claims = json!({"sub": "alice", "exp": now() + 600, "iss": "login", "aud": ["shop", "game"]});
    let fields = claims.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    claims
}

fn config(auth: &str) -> String {
    format!("[auth]\nissuer = 'login'\naudience = 'game'\n{auth}\n{}", location(9))
}

#[track_caller]
fn assert_refused(backend: &Backend, token: &str, cause: &str) {
    for route in ["POST /v1/play", "DELETE /v1/play", "GET /v1/locations", "GET /v1/connection"] {
        let answer = backend.send(route, token, "", "");
        assert_eq!(answer.refusal(), (401, "unauthorized"), "{cause}");
        assert!(answer.json["message"].as_str().unwrap().contains(cause), "{answer:?}");
        assert!(answer.head.contains("www-authenticate: bearer"));
    }
}

#[test]
fn forged_expired_and_unsigned_tokens_are_refused() {
    let (site, reporter) = (Site::new(""), "r".repeat(32));
    fs::write(site.path("login"), format!("\u{feff}{}\r\n\r\n{SECRET}\r\n", "o".repeat(32))).unwrap();
    fs::write(site.path("report"), &reporter).unwrap();
    let backend = Backend::start(&site, &config("secret_file = 'login'\nreport_secret_file = 'report'"));
    let (good, signed) = (claims(json!({})), |changes| hs256(SECRET, &claims(changes)));
    let token = hs256(SECRET, &good);
    assert_eq!(backend.ready(&token).details()["PlayerId"], "alice");

    let swapped =
        token.replace(&encode(good.to_string()), &encode(claims(json!({"sub": "bob"})).to_string()));
    let unsigned = |alg| jwt(json!({"alg": alg}), &good, |_| Vec::new());
    for (token, cause) in [
        ("alice".to_owned(), "not a signed JWT"),
        (unsigned("none"), "not a signed JWT"),
        (unsigned("NONE"), "not a signed JWT"),
        (unsigned("HS256"), "signature is wrong"),
        (unsigned("HS512"), "no key"),
        (swapped, "signature is wrong"),
        (hs256("", &good), "signature is wrong"),
        (hs256(&reporter, &good), "signature is wrong"),
        (signed(json!({"exp": now() - 31})), "expired"),
        (signed(json!({"exp": (now() + 600) * 1000})), "milliseconds"),
        (signed(json!({"exp": null})), "lacks `exp`"),
        (signed(json!({"exp": "99999999999"})), "`exp` must be a number"),
        (signed(json!({"nbf": now() + 600})), "not valid yet"),
        (signed(json!({"nbf": "99999999999"})), "`nbf` must be a number"),
        (signed(json!({"sub": null})), "lacks `sub`"),
        (signed(json!({"sub": 42})), "`sub` must be a string"),
        (signed(json!({"sub": ""})), "1 to 256"),
        (signed(json!({"iss": "other"})), "auth.issuer"),
        (signed(json!({"iss": null})), "lacks"),
        (signed(json!({"aud": "shop"})), "auth.audience"),
        (signed(json!({"aud": null})), "lacks"),
    ] {
        assert_refused(&backend, &token, cause);
    }

    let report = |bearer| backend.send("POST /v1/report", bearer, "", r#"{"server": "one"}"#).status;
    assert_eq!([&*token, SECRET, "", &reporter].map(report), [401, 401, 401, 204]);
}

#[test]
fn public_keys_check_only_their_own_algorithm() {
    let (site, random) = (Site::new(""), SystemRandom::new());
    openssl(&site, "genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out rsa");
    openssl(&site, "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out ec");
    let pems = ["rsa", "ec"].map(|key| openssl(&site, &format!("pkey -in {key} -pubout")));
    let pkcs8 = openssl(&site, "pkcs8 -topk8 -nocrypt -in ec -outform DER");
    let ec = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pkcs8, &random).unwrap();
    let good = claims(json!({}));
    let es256 = |kid: &str| {
        jwt(json!({"alg": "ES256", "kid": kid}), &good, |it| ec.sign(&random, it).unwrap().as_ref().into())
    };
    let rs256 = |kid: &str| {
        jwt(json!({"alg": "RS256", "kid": kid}), &good, |message| {
            fs::write(site.path("message"), message).unwrap();
            openssl(&site, "dgst -sha256 -sign rsa message")
        })
    };
    let only_these_pass = |backend: &Backend| {
        for token in [rs256("r"), es256("e")] {
            assert_eq!(backend.play(&token).status, 200);
            let forged =
                token.replace(&encode(good.to_string()), &encode(claims(json!({"sub": "bob"})).to_string()));
            assert_refused(backend, &forged, "signature is wrong");
        }
        pems.iter().for_each(|pem| assert_refused(backend, &hs256(pem, &good), "no key"));
        assert_refused(backend, &hs256(ec.public_key(), &good), "no key");
    };

    fs::write(site.path("login.pem"), pems.concat()).unwrap();
    let backend = Backend::start(&site, &config("public_key_file = 'login.pem'"));
    only_these_pass(&backend);
    assert_eq!(backend.send("POST /v1/report", "", "", r#"{"server": "one"}"#).status, 401);

    // PKCS #1 ends with the modulus and the five bytes of the exponent.
    let rsa = openssl(&site, "rsa -in rsa -RSAPublicKey_out -outform DER");
    let (n, (x, y)) = (&rsa[rsa.len() - 261..][..256], ec.public_key().as_ref()[1..].split_at(32));
    let keys = json!({"keys": [
        {"kty": "RSA", "kid": "r", "alg": "RS256", "use": "sig", "n": encode(n), "e": "AQAB"},
        {"kty": "RSA", "kid": "encrypts", "use": "enc", "n": encode(n), "e": "AQAB"},
        {"kty": "EC", "kid": "e", "crv": "P-256", "x": encode(x), "y": encode(y)},
        {"kty": "oct", "kid": "shared", "k": encode(SECRET)},
        {"kty": "future"},
    ]});
    fs::write(site.path("jwks.json"), keys.to_string()).unwrap();
    configure(&site, &config("jwks_file = 'jwks.json'"));
    backend.reload("ok");
    only_these_pass(&backend);
    for token in [rs256("e"), rs256("encrypts"), es256("retired"), hs256(SECRET, &good)] {
        assert_refused(&backend, &token, "no key");
    }

    openssl(&site, "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out big -outform PEM");
    openssl(&site, "pkey -in big -pubout -out big.pem");
    fs::write(site.path("other.json"), "{}").unwrap();
    for (auth, cause) in [
        ("secret_file = 'login.pem'", "auth.public_key_file"),
        ("secret_file = 'jwks.json'", "auth.jwks_file"),
        ("public_key_file = 'rsa'", "private key"),
        ("public_key_file = 'big.pem'", "P-256"),
        ("jwks_file = 'login.pem'", "not valid JSON"),
        ("jwks_file = 'other.json'", "line 1: expected a JWKS"),
        ("", "nobody could log in"),
    ] {
        configure(&site, &config(auth));
        backend.reload("failed");
        site.await_log("backend", |log| log.lines().last().unwrap().contains(cause));
    }
    assert_eq!(backend.play(&rs256("r")).status, 200);
}

#[test]
fn a_secret_that_edges_or_game_servers_know_is_refused() {
    let site = Site::new("");
    let key = fs::read_to_string(site.path("key")).unwrap();
    let (bare_key, other) = (key.trim().split_once(':').unwrap().1, "r".repeat(32));
    let write = |login: &str, report: &str| {
        fs::write(site.path("login"), login).unwrap();
        fs::write(site.path("report"), report).unwrap();
    };
    write(SECRET, &other);
    let backend = Backend::start(&site, &config("secret_file = 'login'\nreport_secret_file = 'report'"));
    for (login, report, cause) in [
        (&*key, &*other, "any edge could sign logins"),
        (&format!("# May\n{SECRET}\n{key}"), &other, "any edge could sign logins"),
        (bare_key, &other, "any edge could sign logins"),
        (SECRET, &key, "any game server could make tokens"),
        (SECRET, &format!("{other}\r\n {SECRET}\r\n"), "any game server could sign logins"),
        ("short", &other, "(umask 077; openssl rand"),
    ] {
        write(login, report);
        backend.reload("failed");
        let log = site.await_log("backend", |log| log.lines().last().unwrap().contains(cause));
        assert!(!log.contains(bare_key) && !log.contains(SECRET));
    }
    // As long as a gateway key, and in base64 too.
    write(&BASE64_STANDARD.encode(&other), &other);
    backend.reload("ok");
}

/// Serves RSA keys as Cognito, Auth0 and Firebase do.
struct LoginService {
    web: WebServer,
    /// The keys, and how often they were fetched.
    state: Arc<Mutex<(Vec<Value>, u32)>>,
    site: Site,
}

impl LoginService {
    fn start() -> Self {
        let (site, state) = (Site::new(""), Arc::new(Mutex::new((Vec::new(), 0))));
        make_certificates(&site);
        let shared = Arc::clone(&state);
        let web = WebServer::start(&site, false, move |_, _| {
            let (keys, fetches) = &mut *shared.lock();
            *fetches += 1;
            (200, json!({ "keys": keys }).to_string())
        });
        let service = Self { web, state, site };
        service.rotate("first");
        service
    }

    fn rotate(&self, kid: &str) {
        openssl(&self.site, &format!("genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out {kid}"));
        let rsa = openssl(&self.site, &format!("rsa -in {kid} -RSAPublicKey_out -outform DER"));
        let n = encode(&rsa[rsa.len() - 261..][..256]);
        self.state.lock().0 =
            vec![json!({"kty": "RSA", "kid": kid, "alg": "RS256", "use": "sig", "n": n, "e": "AQAB"})];
    }

    fn sign(&self, kid: &str, claims: &Value) -> String {
        jwt(json!({"alg": "RS256", "kid": kid, "typ": "JWT"}), claims, |message| {
            fs::write(self.site.path("message"), message).unwrap();
            openssl(&self.site, &format!("dgst -sha256 -sign {kid} message"))
        })
    }

    /// `auth` has every key but `jwks_url`.
    fn backend(&self, auth: &str) -> Backend {
        configure(
            &self.site,
            &format!("[auth]\njwks_url = '{}/keys'\n{auth}\n{}", self.web.url, location(9)),
        );
        Backend(self.site.start_with_environment("backend", "backend.toml", &[("SSL_CERT_FILE", "ca.crt")]))
    }

    fn log(&self) -> String {
        fs::read_to_string(self.site.path("backend.log")).unwrap()
    }
}

#[test]
fn the_manuals_configs_take_each_providers_tokens_and_no_other_apps() {
    let service = LoginService::start();
    let manual = include_str!("../../../../docs/logins.md");
    let cognito = json!({
        "iss": "https://cognito-idp.eu-west-1.amazonaws.com/POOL_ID", "aud": null, "client_id": "APP_CLIENT_ID",
        "token_use": "access", "scope": "openid", "username": "alice", "version": 2, "cognito:groups": ["players"],
    });
    let auth0 = json!({
        "iss": "https://TENANT.auth0.com/", "aud": ["API_IDENTIFIER", "https://TENANT.auth0.com/userinfo"],
        "sub": "auth0|5f7c8e", "azp": "an app", "scope": "openid",
    });
    let firebase = json!({
        "iss": "https://securetoken.google.com/PROJECT_ID", "aud": "PROJECT_ID", "user_id": "alice", "auth_time": now(),
        "firebase": { "identities": {}, "sign_in_provider": "anonymous" },
    });
    for (name, shape, app) in
        [("Cognito", cognito, "client_id"), ("Auth0", auth0, "aud"), ("Firebase", firebase, "aud")]
    {
        let (_, table) = manual.split_once(&format!("[auth] # {name}")).unwrap();
        let keys = table.lines().skip(1).take_while(|line| line.contains(" = "));
        let backend =
            service.backend(&Vec::from_iter(keys.filter(|line| !line.starts_with("jwks_url"))).join("\n"));
        let mut claims = claims(shape);
        assert_eq!(backend.ready(&service.sign("first", &claims)).details()["PlayerId"], claims["sub"]);
        claims[app] = "another app".into();
        assert_refused(&backend, &service.sign("first", &claims), app);
    }
}

#[test]
fn the_manuals_config_takes_a_nakama_session() {
    let (_, table) = include_str!("../../../../docs/logins.md").split_once("[auth] # Nakama").unwrap();
    let (site, keys) = (Site::new(""), table.split_once('\n').unwrap().1.split_once("```").unwrap().0);
    crate::bans::write_secret(&site, "login.secret", SECRET);
    let backend = Backend::start(&site, &format!("[auth]\n{keys}{}", location(1)));
    let session = |id| hs256(SECRET, &json!({"tid": "1", "uid": id, "usn": "alice", "exp": now() + 60}));
    assert_eq!(backend.ready(&session(json!("8f3a"))).details()["PlayerId"], "8f3a");
    assert_refused(&backend, &session(json!(7)), "must be a string");
    assert_refused(&backend, &login("alice"), "lacks the claim that auth.player_claim names");
}

#[test]
fn keys_are_fetched_again_for_an_unknown_id_but_not_for_each() {
    let service = LoginService::start();
    *service.web.fault.lock() = Some(Fault::Status(503));
    let (backend, good) = (service.backend("issuer = 'login'\naudience = 'game'"), claims(json!({})));
    let first = service.sign("first", &good);
    assert_eq!(backend.play(&first).refusal(), (503, "unavailable"));
    *service.web.fault.lock() = None;
    backend.ready(&first);

    service.rotate("second");
    let (second, start, before) =
        (service.sign("second", &good), std::time::Instant::now(), service.state.lock().1);
    wait_until("the new key works", || backend.play(&second).status == 200);
    (0..20).for_each(|_| assert_refused(&backend, &first, "no key"));
    assert!(u64::from(service.state.lock().1 - before) <= 1 + start.elapsed().as_secs() / 5);
}

#[test]
fn keys_are_kept_through_a_bad_answer_and_a_reload() {
    std::thread::scope(|scope| {
        for fault in FAULTS {
            scope.spawn(move || {
                let service = LoginService::start();
                let backend = service.backend("issuer = 'login'\naudience = 'game'");
                let token = service.sign("first", &claims(json!({})));
                backend.ready(&token);
                *service.web.fault.lock() = Some(fault);
                let unknown = jwt(json!({"alg": "RS256", "kid": "unknown"}), &json!({}), |_| vec![1]);
                let has_failed = || service.log().contains("cannot fetch the login service's keys");
                wait_until("a fetch fails", || backend.play(&unknown).status == 401 && has_failed());
                backend.reload("ok");
                assert_eq!(backend.play(&token).status, 200, "{fault:?}");
            });
        }
    });
}
