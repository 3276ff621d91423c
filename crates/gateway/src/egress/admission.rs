//! Who may open a session. A refusal charges nothing, so it takes no room and locks nobody out.

use std::net::IpAddr;
use std::time::Duration;

use relaykit_common::bucket::{self, Bucket, Buckets};
use relaykit_keys::Claims;

use crate::config::Config;
use crate::tally::Reason;

#[derive(Default)]
pub struct Admission {
    per_ip: Buckets<IpAddr>,
    per_player: Buckets<[u8; 8]>,
    total: Bucket,
    pub live: usize,
    /// How many sessions the descriptor limit leaves room for.
    pub room: usize,
    pub draining: bool,
}

impl Admission {
    pub fn admit(
        &mut self,
        now: Duration,
        config: &Config,
        claims: &Claims,
        ip: IpAddr,
    ) -> Result<(), Reason> {
        let (rates, source, player) = (&config.admission, bucket::source(ip), claims.session.player);
        let require = |holds: bool, reason| if holds { Ok(()) } else { Err(reason) };
        require(!self.draining, Reason::Draining)?;
        require(config.sessions.allows(claims.server), Reason::ServerNotAllowed)?;
        require(self.per_ip.has_token(&source, now, rates.per_ip), Reason::AdmissionIp)?;
        require(self.per_player.has_token(&player, now, rates.per_player), Reason::AdmissionPlayer)?;
        require(self.total.has_token(now, rates.total), Reason::AdmissionTotal)?;
        require(self.live < config.sessions.max.count().min(self.room), Reason::SessionsFull)?;

        self.per_ip.take(source, now, rates.per_ip);
        self.per_player.take(player, now, rates.per_player);
        self.total.take(now, rates.total);
        self.live += 1;
        Ok(())
    }

    pub fn sweep(&mut self, now: Duration) {
        self.per_ip.forget_full(now);
        self.per_player.forget_full(now);
    }
}
