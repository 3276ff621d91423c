//! JWTs, signed by openssl and ring, and not by the library that checks them.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use base64::prelude::*;
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::client::{Backend, configure, location};
use crate::site::Site;

const SECRET: &str = "a secret of the login service, long enough";

fn openssl(site: &Site, arguments: &str) -> Vec<u8> {
    let output =
        Command::new("openssl").current_dir(site.path("")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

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
        let log = fs::read_to_string(site.path("backend.log")).unwrap();
        assert!(log.lines().last().unwrap().contains(cause), "{log}");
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
        let log = fs::read_to_string(site.path("backend.log")).unwrap();
        assert!(log.lines().last().unwrap().contains(cause), "{log}");
        assert!(!log.contains(bare_key) && !log.contains(SECRET));
    }
    // As long as a gateway key, and in base64 too.
    write(&BASE64_STANDARD.encode(&other), &other);
    backend.reload("ok");
}
