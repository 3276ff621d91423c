//! The acknowledgements that every packet carries.

/// The highest packet number received, and which of the 63 before it were. Packets are numbered from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Acks {
    pub latest: u32,
    /// Bit `n` stands for `latest - n`.
    pub bits: u64,
}

impl Acks {
    #[inline]
    pub fn insert(&mut self, number: u32) {
        if number > self.latest {
            self.bits = self.bits.unbounded_shl(number - self.latest);
            self.latest = number;
        }
        self.bits |= 1_u64.unbounded_shl(self.latest - number);
    }

    #[inline]
    pub fn contains(&self, number: u32) -> bool {
        number <= self.latest && self.bits.unbounded_shr(self.latest - number) & 1 == 1
    }

    /// Whether it has a bit for this number.
    #[inline]
    pub fn covers(&self, number: u32) -> bool {
        self.latest.checked_sub(number).is_some_and(|distance| distance < u64::BITS)
    }
}
