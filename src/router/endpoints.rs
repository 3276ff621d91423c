//! The table of endpoints: the current ones, and removed ones whose replies still count.

use super::report::EndpointStats;
use crate::policy::{EndpointSet, carry_over};
use crate::{Addr, MAX_ENDPOINTS};

/// Enough for several complete replacements within one grace period.
const MAX_REMOVED: usize = 4 * MAX_ENDPOINTS;

#[derive(Default)]
pub(super) struct Endpoints {
    pub current: Vec<EndpointStats>,
    /// For each address digest, the index to try before searching.
    guesses: Vec<u8>,
    /// Each with the end of its grace period, oldest first.
    removed: Vec<(Addr, u64)>,
}

impl Endpoints {
    /// Endpoints that stay keep their record. The others are heard until `grace_end_us`.
    pub fn replace(&mut self, now_us: u64, addrs: &[Addr], grace_end_us: u64) {
        self.removed.extend(self.current.iter().map(|endpoint| (endpoint.addr, grace_end_us)));
        self.removed.retain(|(addr, end_us)| *end_us > now_us && !addrs.contains(addr));
        self.removed.drain(..self.removed.len().saturating_sub(MAX_REMOVED));

        let fresh = |addr| EndpointStats { addr, healthy: true, ..EndpointStats::default() };
        self.current = carry_over(&self.current, |endpoint| endpoint.addr, addrs, fresh);
        self.guesses = vec![0; 1 << u8::BITS];
        for (index, addr) in addrs.iter().enumerate() {
            self.guesses[usize::from(addr.digest())] = index as u8;
        }
    }

    pub fn addrs(&self) -> Vec<Addr> {
        self.current.iter().map(|endpoint| endpoint.addr).collect()
    }

    pub fn healthy(&self) -> EndpointSet {
        (0..self.current.len()).filter(|&index| self.current[index].healthy).collect()
    }

    #[inline(always)]
    pub fn index_of(&self, addr: &Addr) -> Option<usize> {
        let is_it = |endpoint: &EndpointStats| endpoint.addr == *addr;
        let guess = usize::from(*self.guesses.get(usize::from(addr.digest()))?);
        if self.current.get(guess).is_some_and(is_it) {
            Some(guess)
        } else {
            self.current.iter().position(is_it)
        }
    }

    pub fn is_in_grace(&self, now_us: u64, addr: &Addr) -> bool {
        self.removed.iter().any(|(removed, end_us)| removed == addr && now_us < *end_us)
    }
}
