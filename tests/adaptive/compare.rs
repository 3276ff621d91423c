//! What faults cost each policy on random scenarios, where order does not count.

use std::ops::{Range, RangeInclusive};

use relaykit::policy::{Adaptive, Fallback, Policy, Rotation};
use relaykit_lab::sim::Scenario;

use super::targets::play_with;

/// Each range of packet rates, with the largest share of the better other policy's losses that is allowed.
pub const TARGETS: [(RangeInclusive<f64>, f64); 2] = [(20.0..=64.0, 0.5), (1.0..=128.0, 0.7)];

/// What the faults cost: the packets lost, less those that the same match loses without them.
fn lost_to_faults(policy: impl Policy + Clone + 'static, scenario: &Scenario, seed: u64) -> u64 {
    let lost = |scenario| play_with(policy.clone(), scenario, seed).lost();
    lost(scenario).saturating_sub(lost(&Scenario { faults: Vec::new(), ..scenario.clone() }))
}

#[derive(Debug, Default)]
pub struct Totals {
    pub fallback: u64,
    pub rotation: u64,
    pub adaptive: u64,
    /// The seeds on which Adaptive lost more than 1.25 times Rotation plus 10 packets.
    pub setbacks: Vec<u64>,
}

impl Totals {
    pub fn of(seeds: Range<u64>, rates: &RangeInclusive<f64>) -> Self {
        let mut totals = Self::default();
        for seed in seeds {
            let scenario = Scenario::random(seed, rates.clone());
            let (rotation, adaptive) = (
                lost_to_faults(Rotation::default(), &scenario, seed),
                lost_to_faults(Adaptive::unordered(), &scenario, seed),
            );
            totals.fallback += lost_to_faults(Fallback::default(), &scenario, seed);
            totals.rotation += rotation;
            totals.adaptive += adaptive;
            totals.setbacks.extend((adaptive * 4 > rotation * 5 + 40).then_some(seed));
        }
        totals
    }

    pub fn share_of_the_better(&self) -> f64 {
        self.adaptive as f64 / self.fallback.min(self.rotation) as f64
    }
}
