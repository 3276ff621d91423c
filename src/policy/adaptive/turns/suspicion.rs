//! The evidence that one relay is faulty: a CUSUM test on the laps that it misses.

/// The test is tuned to a relay that loses this share of what its peers would deliver.
const FAULTY_LOSS: f32 = 0.6;
/// ln(1 - FAULTY_LOSS): what a lap with a reply counts in the relay's favour.
const REPLY_EVIDENCE: f32 = -0.916;
/// Even on a perfect network one miss proves nothing.
const LOWEST_MISS_RATE: f32 = 0.004;
/// A new relay's miss rate, worth one lap. It keeps verdicts cautious until the network is known.
const FIRST_MISS_RATE: f32 = 0.4;
const REMEMBERED_LAPS: f32 = 128.0;
/// Sets the threshold: benching a good relay costs so little that it may happen about this often.
const SECONDS_PER_MISTAKE: f32 = 40.0;
const LOWEST_THRESHOLD: f32 = 2.0;
/// A readmitted relay starts this far on the way to the threshold.
const PROBATION: f32 = 0.5;

#[derive(Clone, Debug)]
pub(super) struct Suspicion {
    /// The log of the odds that it is faulty.
    level: f32,
    misses: f32,
    laps: f32,
}

impl Suspicion {
    pub fn none() -> Self {
        Self { level: 0.0, misses: FIRST_MISS_RATE, laps: 1.0 }
    }

    pub fn on_probation(lap_us: u64) -> Self {
        Self { level: PROBATION * threshold(lap_us), ..Self::none() }
    }

    pub fn miss_rate(&self) -> f32 {
        self.misses / self.laps
    }

    pub fn replied(&mut self, laps: u64) {
        self.level = (self.level + REPLY_EVIDENCE * laps as f32).max(0.0);
        self.remember(laps as f32);
    }

    /// A miss weighs more the less often the peers miss. Returns whether the threshold is passed.
    pub fn missed(&mut self, peers_miss_rate: f32, lap_us: u64) -> bool {
        let if_good = peers_miss_rate.max(LOWEST_MISS_RATE);
        let if_faulty = if_good + (1.0 - if_good) * FAULTY_LOSS;
        self.level += (if_faulty / if_good).ln();
        self.misses += 1.0;
        self.remember(1.0);
        self.level > threshold(lap_us)
    }

    /// Old misses fade once the memory is full.
    fn remember(&mut self, laps: f32) {
        self.laps += laps;
        if self.laps > REMEMBERED_LAPS {
            self.misses *= (1.0 - self.laps / REMEMBERED_LAPS).exp();
            self.laps = REMEMBERED_LAPS;
        }
    }
}

/// Slow laps bring few chances for a mistake, so they need less evidence.
fn threshold(lap_us: u64) -> f32 {
    (SECONDS_PER_MISTAKE * 1e6 / lap_us.max(1_000) as f32).ln().max(LOWEST_THRESHOLD)
}
