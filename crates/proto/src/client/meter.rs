//! A leaky bucket of bytes, which keeps a client within what its gateway passes.

/// Where the gateway has no limit. It keeps a burst from overflowing the sockets on its way.
const UNLIMITED_BYTES_PER_SECOND: u64 = 8_000_000;
/// The rest is for probes and acknowledgements.
const USED_PERCENT: u64 = 95;
/// An edge passes 75 ms of bytes at once. The rest is for jitter on the way.
const LONGEST_BURST_US: u64 = 50_000;
/// A socket with the system's default buffer takes this much, in datagrams of any size that the callers count.
const LARGEST_BURST: u64 = 48 << 10;
/// Costs are fixed-point numbers with so many bits after the point.
const POINT: u32 = 16;

#[derive(Clone, Copy)]
pub struct Meter {
    us_per_byte: u64,
    pub burst_us: u64,
    paid_us: u64,
}

impl Meter {
    /// A limit of 0 is none.
    pub fn new(limit: u32) -> Self {
        let limit = if limit == 0 { UNLIMITED_BYTES_PER_SECOND } else { limit.into() };
        let us_per_byte = (1_000_000 << POINT) * 100 / USED_PERCENT / limit.min(UNLIMITED_BYTES_PER_SECOND);
        Self {
            us_per_byte,
            burst_us: ((LARGEST_BURST * us_per_byte) >> POINT).min(LONGEST_BURST_US),
            paid_us: 0,
        }
    }

    /// From when more may pass.
    #[inline]
    pub fn open_at_us(&self) -> u64 {
        self.paid_us.saturating_sub(self.burst_us)
    }

    #[inline]
    pub fn charge(&mut self, now_us: u64, bytes: usize) {
        self.paid_us = self.paid_us.max(now_us) + self.cost_us(bytes);
    }

    #[inline]
    pub fn refund(&mut self, bytes: usize) {
        self.paid_us = self.paid_us.saturating_sub(self.cost_us(bytes));
    }

    /// Forgets all debt that would keep it shut for longer than one burst.
    pub fn forgive(&mut self, now_us: u64) {
        self.paid_us = self.paid_us.min(now_us + 2 * self.burst_us);
    }

    #[inline]
    fn cost_us(&self, bytes: usize) -> u64 {
        (bytes as u64 * self.us_per_byte) >> POINT
    }
}
