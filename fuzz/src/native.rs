//! What a hostile peer of a native session chooses.

use arbitrary::Arbitrary;

/// Mostly near the number that an honest peer would use, since few others get far.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Number {
    Honest,
    Near(i8),
    Last(u8),
    Any(u32),
}

impl Number {
    pub fn given(self, honest: u32) -> u32 {
        match self {
            Self::Honest => honest,
            Self::Near(by) => honest.saturating_add_signed(by.into()),
            Self::Last(less) => u32::MAX - u32::from(less),
            Self::Any(number) => number,
        }
    }
}

/// From nothing to a minute, and mostly short.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Pause(u8);

impl Pause {
    pub fn micros(self) -> u64 {
        4 * u64::from(self.0).pow(3)
    }
}
