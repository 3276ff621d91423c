//! Who is asking: a player with a JWT from the studio's login service, or a game server with a shared secret.

mod key_files;
mod verifier;

use std::time::Duration;

use anyhow::{Result, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use relaykit_keys::Keys;
use ring::digest::{Digest, SHA256, digest};
use serde::Deserialize;
use serde_json::Value;

use super::config;
use key_files::{LoginKey, Secrets};

const MAX_PLAYER_ID: usize = 256;
/// For the login service's clock.
const LEEWAY_SECONDS: f64 = 30.0;

pub enum Auth {
    /// The bearer string is the player's id, and anyone may report.
    Dev,
    Login {
        keys: Vec<(LoginKey, Validation)>,
        report_secrets: Vec<Digest>,
    },
}

/// Of any type, so that a refusal can name the one at fault.
#[derive(Deserialize)]
struct Claims {
    sub: Option<Value>,
    exp: Option<Value>,
    nbf: Option<Value>,
}

impl Claims {
    fn player(self, now: f64) -> Result<String, &'static str> {
        let Value::String(id) = self.sub.ok_or("the JWT lacks `sub`, the player's id")? else {
            return Err("the JWT's `sub` must be a string");
        };
        let end = self.exp.ok_or("the JWT lacks `exp`, the time when it expires")?;
        if now >= end.as_f64().ok_or("the JWT's `exp` must be a number")? + LEEWAY_SECONDS {
            return Err("the JWT has expired; log in again");
        }
        if let Some(start) = self.nbf
            && now + LEEWAY_SECONDS < start.as_f64().ok_or("the JWT's `nbf` must be a number")?
        {
            return Err("the JWT is not valid yet; check the clocks");
        }
        Ok(id)
    }
}

impl Auth {
    pub fn load(config: &config::Auth, gateway: &Keys) -> Result<Self> {
        verifier::install();
        let secrets = Secrets::load(config, gateway)?;
        let keys = key_files::login_keys(config, &secrets.login)?;
        ensure!(
            !keys.is_empty(),
            "nobody could log in; set auth.jwks_file, auth.public_key_file or auth.secret_file, or pass --dev"
        );
        let keys = keys.into_iter().map(|key| {
            let validation = validation(config, key.algorithm);
            (key, validation)
        });
        let report_secrets = secrets.report.iter().map(|secret| digest(&SHA256, secret.as_bytes())).collect();
        Ok(Self::Login { keys: keys.collect(), report_secrets })
    }

    /// The player's id, or why not.
    pub fn player(&self, now: Duration, bearer: &str) -> Result<String, &'static str> {
        let id = match self {
            Self::Dev => bearer.to_owned(),
            Self::Login { keys, .. } => verify(keys, bearer)?.player(now.as_secs_f64())?,
        };
        (1..=MAX_PLAYER_ID).contains(&id.len()).then_some(id).ok_or("a player's id must have 1 to 256 bytes")
    }

    pub fn is_game_server(&self, bearer: &str) -> bool {
        let Self::Login { report_secrets, .. } = self else { return true };
        // The time that comparing hashes takes says nothing about the secret.
        let given = digest(&SHA256, bearer.as_bytes());
        report_secrets.iter().any(|secret| secret.as_ref() == given.as_ref())
    }
}

/// Times are left to `Claims::player`, which is told the time.
fn validation(config: &config::Auth, algorithm: Algorithm) -> Validation {
    let mut validation = Validation::new(algorithm);
    validation.validate_exp = false;
    validation.required_spec_claims.clear();
    if let Some(issuer) = &config.issuer {
        validation.set_issuer(&[issuer]);
        validation.required_spec_claims.insert("iss".into());
    }
    if let Some(audience) = &config.audience {
        validation.set_audience(&[audience]);
        validation.required_spec_claims.insert("aud".into());
    }
    validation
}

/// Each key has one algorithm, so a token can't choose to have a public key taken for a secret.
fn verify(keys: &[(LoginKey, Validation)], token: &str) -> Result<Claims, &'static str> {
    let header = jsonwebtoken::decode_header(token).map_err(|_| "the bearer token is not a signed JWT")?;
    let mut refusal = "no key has the JWT's `alg` and `kid`";
    for (key, validation) in keys {
        if key.algorithm != header.alg
            || key.id.as_ref().zip(header.kid.as_ref()).is_some_and(|(a, b)| a != b)
        {
            continue;
        }
        match jsonwebtoken::decode(token, &key.key, validation).map_err(|error| error.into_kind()) {
            Ok(verified) => return Ok(verified.claims),
            Err(ErrorKind::InvalidSignature) => refusal = "the JWT's signature is wrong",
            Err(ErrorKind::InvalidIssuer) => return Err("the JWT's `iss` is not the config's auth.issuer"),
            Err(ErrorKind::InvalidAudience) => {
                return Err("the JWT's `aud` is not the config's auth.audience");
            }
            Err(ErrorKind::MissingRequiredClaim(_)) => return Err("the JWT lacks its `iss` or `aud`"),
            Err(_) => return Err("the JWT is malformed; it needs a string in `sub` and a number in `exp`"),
        }
    }
    Err(refusal)
}
