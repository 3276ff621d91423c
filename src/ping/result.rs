//! What a measurement found.

use std::fmt;
use std::time::Duration;

/// One location's result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PingResult {
    /// The location's name.
    pub location: String,
    /// Its latency, or why there is none.
    pub latency: Result<Latency, PingFailure>,
    /// False while the result may still change.
    pub is_final: bool,
}

/// What was timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PingMethod {
    /// A datagram to the beacon, and its reply.
    Udp,
    /// A connect to the fallback host. A proxy on the way can make it look too fast.
    Tcp,
}

/// Round-trip times, none of them zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// The latency to report: one slow sample can't skew it.
    pub median: Duration,
    /// The fastest sample.
    pub min: Duration,
    /// The mean, which is what AWS's method reports.
    pub mean: Duration,
    /// The mean difference between one sample and the next.
    pub jitter: Duration,
    /// The replies that counted.
    pub samples: u32,
    /// The probes that got no reply in time.
    pub lost: u32,
    /// What was timed.
    pub method: PingMethod,
}

impl Latency {
    /// From round trips in the order sent. None without any.
    pub(super) fn new(mut trips_us: Vec<u64>, lost: usize, method: PingMethod) -> Option<Self> {
        let count = trips_us.len();
        let steps_us: u64 = trips_us.windows(2).map(|pair| pair[0].abs_diff(pair[1])).sum();
        trips_us.sort_unstable();
        Some(Self {
            min: Duration::from_micros(*trips_us.first()?),
            median: Duration::from_micros(trips_us[(count - 1) / 2].midpoint(trips_us[count / 2])),
            mean: Duration::from_micros(trips_us.iter().sum::<u64>() / count as u64),
            jitter: Duration::from_micros(steps_us / (count as u64 - 1).max(1)),
            samples: count as u32,
            lost: lost as u32,
            method,
        })
    }

    /// The share of probes lost, from 0 to 1.
    pub fn loss(&self) -> f64 {
        f64::from(self.lost) / f64::from(self.lost + self.samples)
    }
}

/// Why a location has no latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PingFailure {
    /// No reply yet, and the measurement goes on.
    Pending,
    /// Nothing came back before the deadline.
    NoReply,
    /// The lookup of the beacon's name failed.
    NoSuchHost,
    /// The lookup had not ended at the deadline.
    LookupTimedOut,
    /// This machine has no route to the beacon, or the system refused a socket.
    CannotSend,
    /// The measurement was cancelled before a reply came.
    Cancelled,
}

// Not derived, since that would ignore a width such as `{:>9}`.
impl fmt::Display for PingFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::NoReply => "no reply",
            Self::NoSuchHost => "no such host",
            Self::LookupTimedOut => "lookup timed out",
            Self::CannotSend => "cannot send",
            Self::Cancelled => "cancelled",
        })
    }
}
