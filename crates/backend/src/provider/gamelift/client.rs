//! The SDK's client, and what its errors mean for a player.

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_gamelift::Client;
use aws_sdk_gamelift::config::SharedHttpClient;
use aws_sdk_gamelift::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls::{self, rustls_provider::CryptoMode};

use super::Config;
use crate::provider::{CALL_LIMIT, Error};

pub const ATTEMPTS: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);

pub async fn load(config: &Config) -> Client {
    let loader = aws_config::defaults(BehaviorVersion::latest()).http_client(https());
    build(&loader.region(Region::new(config.region.0.clone())).load().await, config)
}

pub fn https() -> SharedHttpClient {
    aws_smithy_http_client::Builder::new().tls_provider(tls::Provider::Rustls(CryptoMode::Ring)).build_https()
}

pub fn build(shared: &SdkConfig, config: &Config) -> Client {
    // The standard mode backs off with jitter, and stops retrying while most calls fail.
    let mut own = aws_sdk_gamelift::config::Builder::from(shared)
        .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS).with_initial_backoff(FIRST_BACKOFF))
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(CALL_LIMIT / ATTEMPTS).build());
    if let Some(endpoint) = &config.endpoint {
        own = own.endpoint_url(&endpoint.0);
    }
    Client::from_conf(own.build())
}

/// Only GameLift's verdict on the request itself is final. Missing rights or expired credentials are the
/// operator's to mend, and must not throw every player out of a match meanwhile.
pub fn classify<E>(call: &'static str) -> impl Fn(SdkError<E>) -> Error
where
    E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
{
    const FINAL: [&str; 4] = [
        "InvalidGameSessionStatusException",
        "InvalidRequestException",
        "NotFoundException",
        "UnsupportedRegionException",
    ];
    move |error| {
        let is_final = error.code().is_some_and(|code| FINAL.contains(&code));
        // The SDK's Debug form holds the raw answer, tokens included, so only the text is kept.
        let cause = anyhow::anyhow!("{call}: {:#}", anyhow::Error::new(error));
        if is_final { Error::Refused(cause) } else { Error::Unavailable(cause) }
    }
}
