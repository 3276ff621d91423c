//! Which numbers have arrived: in brief for the sender, and at length against repeats.

use core::ops::Range;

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
}

/// Remembers the last `64 * (WORDS - 1)` numbers or more, and refuses those that it has forgotten.
#[derive(Clone)]
pub struct Window<const WORDS: usize> {
    words: [u64; WORDS],
    /// The word of the highest number, counted from number 0.
    top: usize,
    /// Every number below this is refused.
    floor: u32,
}

impl<const WORDS: usize> Default for Window<WORDS> {
    fn default() -> Self {
        Self { words: [0; WORDS], top: 0, floor: 0 }
    }
}

impl<const WORDS: usize> Window<WORDS> {
    /// Whether the number is new.
    #[inline]
    pub fn insert(&mut self, number: u32) -> bool {
        let word = number as usize / 64;
        if number < self.floor || word + WORDS <= self.top {
            return false;
        }
        if word > self.top {
            (self.top + 1..=word).take(WORDS).for_each(|fresh| self.words[fresh % WORDS] = 0);
            self.top = word;
        }
        let (bits, bit) = (&mut self.words[word % WORDS], 1 << (number % 64));
        let is_new = *bits & bit == 0;
        *bits |= bit;
        is_new
    }

    /// Refuses everything before the range's end from now on, and counts the numbers in it that never came.
    #[inline]
    pub fn give_up(&mut self, range: Range<u32>) -> u32 {
        let start = range.start.max(self.floor);
        if range.end <= start {
            return 0;
        }
        self.floor = range.end;
        let remembered = (self.top + 1).saturating_sub(WORDS) * 64..=self.top * 64 + 63;
        let both =
            (start as usize).max(*remembered.start())..=(range.end as usize - 1).min(*remembered.end());
        let came = both.filter(|number| self.words[number / 64 % WORDS] >> (number % 64) & 1 == 1).count();
        range.end - start - came as u32
    }
}
