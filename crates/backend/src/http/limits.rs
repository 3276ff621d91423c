//! How much one address or player may ask of this backend.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use relaykit_common::bucket::{self, Buckets};
use relaykit_common::config::Rate;

use crate::config::Http;

pub const FORWARDED_FOR: &str = "x-forwarded-for";

#[derive(Default)]
pub struct Limits {
    per_ip: Mutex<Buckets<IpAddr>>,
    /// By a hash, so that a long id takes no more room.
    per_player: Mutex<Buckets<u64>>,
    hasher: RandomState,
    connections: Mutex<Connections>,
}

#[derive(Default)]
struct Connections {
    all: usize,
    by_source: HashMap<IpAddr, usize>,
}

impl Limits {
    pub fn allow_ip(&self, now: Duration, config: &Http, ip: IpAddr) -> bool {
        allow(&self.per_ip, bucket::source(ip), now, config.per_ip)
    }

    pub fn allow_player(&self, now: Duration, config: &Http, player: &str) -> bool {
        allow(&self.per_player, self.hasher.hash_one(player), now, config.per_player)
    }

    /// If it is allowed, `disconnect` must follow.
    pub fn connect(&self, config: &Http, peer: IpAddr) -> bool {
        let (mut connections, source) = (self.connections.lock(), bucket::source(peer));
        let held = connections.by_source.get(&source).copied().unwrap_or(0);
        let allowed = connections.all < config.max_connections.count()
            && (held < config.connections_per_ip.count() || is_proxy(config, peer));
        if allowed {
            connections.all += 1;
            connections.by_source.insert(source, held + 1);
        }
        allowed
    }

    pub fn disconnect(&self, peer: IpAddr) {
        let (mut connections, source) = (self.connections.lock(), bucket::source(peer));
        connections.all -= 1;
        if let Some(held @ 2..) = connections.by_source.remove(&source) {
            connections.by_source.insert(source, held - 1);
        }
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().all
    }

    pub fn sweep(&self, now: Duration) {
        self.per_ip.lock().forget_full(now);
        self.per_player.lock().forget_full(now);
    }
}

fn allow<K: Eq + Hash>(buckets: &Mutex<Buckets<K>>, key: K, now: Duration, rate: Rate) -> bool {
    let mut buckets = buckets.lock();
    let allowed = buckets.has_token(&key, now, rate);
    if allowed {
        buckets.take(key, now, rate);
    }
    allowed
}

/// Unless proxies are listed, it is the one on this machine.
pub fn is_proxy(config: &Http, ip: IpAddr) -> bool {
    let (ip, listed) = (ip.to_canonical(), &config.trusted_proxies);
    if listed.is_empty() { ip.is_loopback() } else { listed.iter().any(|network| network.contains(ip)) }
}

/// Follows X-Forwarded-For back through the trusted proxies. What stands before that, the client wrote.
pub fn client_ip(config: &Http, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
    let lines = headers.get_all(FORWARDED_FOR).iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b',')).map(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
    });
    let mut ip = peer;
    while is_proxy(config, ip)
        && let Some(Some(hop)) = hops.next()
    {
        ip = hop;
    }
    ip
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn only_trusted_proxies_can_name_the_client() {
        let config =
            Http { trusted_proxies: vec!["10.0.0.0/8".to_owned().try_into().unwrap()], ..Http::default() };
        for (peer, lines, client) in [
            ("192.0.2.1", &["192.0.2.9"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("::ffff:10.0.0.1", &["192.0.2.9, 192.0.2.1:5, 10.0.0.2"], "192.0.2.1"),
            ("10.0.0.1", &["192.0.2.9", "é, [2001:db8::1]:5"], "2001:db8::1"),
            ("10.0.0.1", &["192.0.2.9, unknown"], "10.0.0.1"),
        ] {
            let mut headers = HeaderMap::new();
            for line in lines {
                headers.append("x-forwarded-for", HeaderValue::from_bytes(line.as_bytes()).unwrap());
            }
            assert_eq!(client_ip(&config, peer.parse().unwrap(), &headers).to_string(), client);
        }
    }
}
