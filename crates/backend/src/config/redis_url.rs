use std::fmt;

use redis::IntoConnectionInfo;

/// It may hold a password, so neither `Debug` nor an error shows it.
#[derive(Clone, PartialEq)]
pub struct RedisUrl(pub(crate) String);

impl RedisUrl {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.into_connection_info() {
            Ok(_) => Ok(Self(text.to_owned())),
            Err(_) => {
                Err("expected a Redis URL such as redis://:PASSWORD@10.0.0.7:6379, or rediss:// for TLS")
            }
        }
    }

    pub(crate) fn has_password(&self) -> bool {
        self.0.as_str().into_connection_info().is_ok_and(|info| info.redis_settings().password().is_some())
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RedisUrl")
    }
}
