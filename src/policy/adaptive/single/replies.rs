//! What the server's replies are usually like, and how far they have fallen behind that.

/// The usual is learned again after this long, and this many replies.
const EPOCH: (u64, u64) = (500_000, 4);
/// A shorter silence is common on Wi-Fi, and no other relay would end it.
const SHORTEST_TIMEOUT_US: u64 = 80_000;
/// Until the server's tick is known.
const FIRST_TIMEOUT_US: u64 = 400_000;
const LONGEST_GAP_US: u64 = 4_000_000;
/// Epochs at the usual rate count up to the second figure, and others down. From the first, the rate is steady.
const STEADY: (u32, u32) = (2, 6);

#[derive(Clone, Debug)]
pub(super) struct Replies {
    pub last_us: u64,
    /// How long a silence may last: two and a half of the usual longest gaps.
    pub timeout_us: u64,
    /// The usual longest gap, which is the server's tick. Zero until it is known.
    pub tick_us: u64,
    /// The usual mean gap.
    interval_us: u64,
    steadiness: u32,
    /// The time that the missing replies stand for. A sixteenth of them may be missing for free.
    lag_us: u64,
    /// The timeout as it was when the rate was last the usual, so that a lossy relay does not raise its own bar.
    longest_lag_us: u64,
    epoch: Epoch,
}

#[derive(Clone, Debug, Default)]
struct Epoch {
    length_us: u64,
    replies: u64,
    longest_gap_us: u64,
}

impl Default for Replies {
    fn default() -> Self {
        Self {
            last_us: 0,
            timeout_us: FIRST_TIMEOUT_US,
            tick_us: 0,
            interval_us: 0,
            steadiness: 0,
            lag_us: 0,
            longest_lag_us: FIRST_TIMEOUT_US,
            epoch: Epoch::default(),
        }
    }
}

impl Replies {
    /// Returns the gap before this reply.
    #[inline]
    pub fn add(&mut self, now_us: u64) -> u64 {
        let last_us = std::mem::replace(&mut self.last_us, now_us);
        let gap_us = if last_us == 0 { 0 } else { (now_us - last_us).min(LONGEST_GAP_US) };
        self.lag_us = (self.lag_us + gap_us - gap_us / 16).saturating_sub(self.interval_us);
        let epoch = &mut self.epoch;
        epoch.length_us += gap_us;
        epoch.replies += u64::from(last_us != 0);
        epoch.longest_gap_us = epoch.longest_gap_us.max(gap_us);
        if epoch.length_us >= EPOCH.0 && epoch.replies >= EPOCH.1 {
            self.learn();
        }
        gap_us
    }

    #[inline(never)]
    fn learn(&mut self) {
        let Epoch { length_us, replies, longest_gap_us } = std::mem::take(&mut self.epoch);
        // One outage must not set a new tick, so this at most doubles. It falls by a quarter of the way.
        self.tick_us = match self.tick_us {
            0 => longest_gap_us,
            usual_us if longest_gap_us > usual_us => longest_gap_us.min(2 * usual_us),
            usual_us => usual_us - (usual_us - longest_gap_us) / 4,
        };
        self.timeout_us = (self.tick_us * 5 / 2).max(SHORTEST_TIMEOUT_US);

        let mean_us = length_us / replies;
        if mean_us.abs_diff(self.interval_us) <= self.interval_us / 16 {
            self.steadiness = (self.steadiness + 1).min(STEADY.1);
            self.longest_lag_us = self.timeout_us;
            self.interval_us = (3 * self.interval_us + mean_us) / 4;
        } else {
            self.steadiness = self.steadiness.saturating_sub(1);
        }
        if self.steadiness == 0 {
            self.interval_us = mean_us;
        }
        if !self.are_steady() {
            self.lag_us = 0;
        }
    }

    /// Whether a steady server's replies are too few, be it in one silence or by many small losses.
    #[inline]
    pub fn are_behind(&self, now_us: u64) -> bool {
        self.lag_us + (now_us - self.last_us) > self.longest_lag_us && self.are_steady()
    }

    pub fn are_steady(&self) -> bool {
        self.steadiness >= STEADY.0
    }

    /// Writes off the replies that are missing so far.
    pub fn catch_up(&mut self) {
        self.lag_us = 0;
    }
}
