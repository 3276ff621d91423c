//! Which match a player's address is in. A plain client can't tell one server's packets from another's, so once its
//! address has shown a token for the next server, the last server's must stop.

use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;
use relaykit_keys::{Claims, Mode};

/// A mark has a hash of the player in these bits, and a hash of the server in the others.
const PLAYER_BITS: u64 = (u32::MAX as u64) << 32;

/// Each address that has a tenant, with the mark of the last plain session that took it.
#[derive(Default)]
pub struct Addresses {
    marks: Mutex<HashMap<SocketAddr, Arc<AtomicU64>>>,
    secret: RandomState,
}

/// One session's use of one address.
pub struct Tenancy {
    pub address: SocketAddr,
    latest: Arc<AtomicU64>,
    own: u64,
    /// The latest mark when this session's last packet came.
    seen: u64,
    is_plain: bool,
}

impl Addresses {
    /// Only a session's first packet takes an address from another player, since that address may be forged.
    pub fn enter(&self, address: SocketAddr, claims: &Claims, is_first: bool) -> Tenancy {
        let player = self.secret.hash_one(claims.session.player) & PLAYER_BITS;
        let own = player | self.secret.hash_one((claims.egress, claims.server)) & !PLAYER_BITS;
        let (latest, is_plain) =
            (self.marks.lock().entry(address).or_default().clone(), claims.session.mode == Mode::Plain);
        if is_plain && (is_first || latest.load(Relaxed) == 0) {
            latest.store(own, Relaxed);
        }
        let mut tenancy = Tenancy { address, latest, own, seen: 0, is_plain };
        tenancy.heard();
        tenancy
    }

    pub fn sweep(&self) {
        let marks = &mut *self.marks.lock();
        marks.retain(|_, latest| Arc::strong_count(latest) > 1);
        marks.shrink_to(2 * marks.len());
    }
}

impl Tenancy {
    /// Takes note of one of the session's packets from this address.
    #[inline]
    pub fn heard(&mut self) {
        self.seen = self.latest.load(Relaxed);
        if self.is_plain && self.seen != self.own && (self.seen ^ self.own) & PLAYER_BITS == 0 {
            self.latest.store(self.own, Relaxed);
            self.seen = self.own;
        }
    }

    /// Whether the address has shown a plain token for another server since this session's last packet.
    #[inline]
    pub fn has_moved_on(&self) -> bool {
        let latest = self.latest.load(Relaxed);
        latest != self.seen && (latest ^ self.own) & !PLAYER_BITS != 0
    }
}
