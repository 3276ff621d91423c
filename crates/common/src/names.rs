//! The latest answer for each DNS name of a config. Readers never wait for a lookup.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::RwLock;
use tracing::{info, warn};

use crate::config::{Host, is_destination};

const INTERVAL: Duration = Duration::from_secs(5);
const LOOKUPS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Names(RwLock<HashMap<Host, Answer>>);

#[derive(Clone, Copy, Default)]
struct Answer {
    address: Option<SocketAddr>,
    is_failing: bool,
}

impl Names {
    /// Starts a thread that looks every name up again and again, until the last reference is dropped.
    pub fn keep_fresh(self) -> io::Result<Arc<Self>> {
        let names = Arc::new(self);
        let weak = Arc::downgrade(&names);
        thread::Builder::new().name("names".into()).spawn(move || {
            loop {
                thread::sleep(INTERVAL);
                let Some(names) = weak.upgrade() else { break };
                let hosts = Vec::from_iter(names.0.read().keys().cloned());
                names.look_up(&hosts);
            }
        })?;
        Ok(names)
    }

    /// Replaces the names, and waits for the lookups of those that are new.
    pub fn watch<'a>(&self, hosts: impl IntoIterator<Item = &'a Host>) {
        let (mut answers, mut new) = (self.0.write(), Vec::new());
        let before = std::mem::take(&mut *answers);
        for host in hosts.into_iter().filter(|host| matches!(host, Host::Name(..))) {
            answers.entry(host.clone()).or_insert_with(|| {
                new.extend((!before.contains_key(host)).then(|| host.clone()));
                before.get(host).copied().unwrap_or_default()
            });
        }
        drop(answers);
        self.look_up(&new);
    }

    /// None until a name has had an answer.
    pub fn get(&self, host: &Host) -> Option<SocketAddr> {
        match host {
            Host::Address(address) => Some(*address),
            Host::Name(..) => self.0.read().get(host)?.address,
        }
    }

    fn look_up(&self, hosts: &[Host]) {
        let ask = |host: &Host| self.note(host, host.to_string().to_socket_addrs().map(Vec::from_iter));
        thread::scope(|scope| {
            for some in hosts.chunks(hosts.len().div_ceil(LOOKUPS_AT_ONCE).max(1)) {
                scope.spawn(move || some.iter().for_each(ask));
            }
        });
    }

    fn note(&self, host: &Host, found: io::Result<Vec<SocketAddr>>) {
        let mut answers = self.0.write();
        let Some(answer) = answers.get_mut(host) else { return };
        // Servers shuffle their answers, and not every player has IPv6.
        let rank = |&address: &SocketAddr| (address.is_ipv6(), Some(address) != answer.address, address);
        let best = found.and_then(|addresses| {
            let usable = addresses.into_iter().filter(|&address| is_destination(address));
            usable.min_by_key(rank).ok_or_else(|| io::Error::other("packets can't be sent to its address"))
        });
        match &best {
            Ok(address) if answer.address != Some(*address) || answer.is_failing => {
                info!(name = %host, %address, "looked a name up");
            }
            Err(cause) if !answer.is_failing => {
                let kept = answer.address.map(|address| address.to_string());
                warn!(name = %host, %cause, kept, "a DNS lookup failed; it is tried again every 5 s");
            }
            _ => {}
        }
        *answer = Answer { is_failing: best.is_err(), address: best.ok().or(answer.address) };
    }
}

#[test]
fn an_answer_stays_until_the_name_has_another() {
    let (names, host) = (Names::default(), "localhost:7".parse::<Host>().unwrap());
    names.watch([&host]);
    assert!(names.get(&host).unwrap().ip().is_loopback());
    for (found, expected) in [
        (Some(&["[fd00::1]:7", "10.0.0.3:7", "10.0.0.2:7"][..]), "10.0.0.2:7"),
        (Some(&["10.0.0.1:7", "10.0.0.2:7"]), "10.0.0.2:7"),
        (None, "10.0.0.2:7"),
        (Some(&["0.0.0.0:7"]), "10.0.0.2:7"),
        (Some(&["[fd00::1]:7"]), "[fd00::1]:7"),
    ] {
        let found = found.map(|all| all.iter().map(|text| text.parse().unwrap()).collect());
        names.note(&host, found.ok_or(io::ErrorKind::TimedOut.into()));
        names.watch([&host]);
        assert_eq!(names.get(&host), expected.parse().ok());
    }
    names.watch([]);
    assert_eq!(names.get(&host), None);
}
