//! The router's own time, which never goes back, made from the times that callers hand in.
//!
//! A time from another clock must not stop the timers for good. So one that is far off counts only once later calls
//! have gone on from it.

/// No thread is this late with a time that it has read.
const FAR_BEHIND_US: u64 = 5_000_000;
/// No machine sleeps this long in a match.
const FAR_AHEAD_US: u64 = 30 * 86_400 * 1_000_000;
/// How long the other clock must have run, with no call on ours.
const PROOF_US: u64 = 100_000;
/// Times are capped here, so that adding a duration can't overflow.
const MAX_TIME_US: u64 = 1 << 62;

#[derive(Default)]
pub(super) struct Clock {
    /// Zero unless the callers' clock has jumped.
    offset_us: u64,
    /// The first of a run of far-off times, and our own time then.
    other_clock: Option<(u64, u64)>,
}

impl Clock {
    /// For a time that is known not to be far off.
    #[inline]
    pub fn to_own(&self, caller_us: u64) -> u64 {
        caller_us.wrapping_add(self.offset_us)
    }

    pub fn to_caller(&self, own_us: u64) -> u64 {
        own_us.saturating_add_signed((self.offset_us as i64).wrapping_neg())
    }

    /// From when our time follows a caller whose clock shows this.
    pub fn runs_from(&self, caller_us: u64) -> u64 {
        let proof = self.other_clock.map(|(first_us, _)| first_us..first_us.saturating_add(PROOF_US));
        proof.filter(|proof| proof.contains(&caller_us)).map_or(caller_us, |proof| proof.end)
    }

    /// Our time after a call at `caller_us`, if it was `own_us` before. With `trust`, no proof is needed.
    pub fn follow(&mut self, own_us: u64, caller_us: u64, trust: bool) -> u64 {
        let time_us = self.to_own(caller_us);
        if (own_us.saturating_sub(FAR_BEHIND_US)..own_us + FAR_AHEAD_US).contains(&time_us) {
            self.other_clock = None;
            return time_us.clamp(own_us, MAX_TIME_US);
        }
        let is_same_run = |&(first_us, then_us): &(u64, u64)| then_us == own_us && first_us <= caller_us;
        let (first_us, _) =
            *self.other_clock.insert(self.other_clock.filter(is_same_run).unwrap_or((caller_us, own_us)));
        if !trust && caller_us - first_us < PROOF_US {
            return own_us;
        }
        if (own_us..MAX_TIME_US / 2).contains(&time_us) {
            return time_us;
        }
        self.offset_us = own_us.wrapping_sub(caller_us);
        own_us
    }
}
