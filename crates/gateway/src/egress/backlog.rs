//! The short queue that smooths a player's excess packets. It reuses its buffers.

use std::collections::VecDeque;

use crate::class::Class;

#[derive(Default)]
pub struct Backlog {
    waiting: VecDeque<(Class, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn front(&self) -> Option<&[u8]> {
        self.waiting.front().map(|(_, bytes)| bytes.as_slice())
    }

    pub fn push(&mut self, class: Class, payload: &[u8]) {
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(payload);
        self.waiting.push_back((class, bytes));
    }

    pub fn remove(&mut self, index: usize) {
        self.spare.extend(self.waiting.remove(index).map(|(_, bytes)| bytes));
    }

    /// Makes room for a packet of `class`, if one that matters less is waiting.
    pub fn evict_below(&mut self, class: Class) -> bool {
        let least = self.waiting.iter().map(|&(class, _)| class).zip(0..).min();
        least.filter(|&(least, _)| least < class).map(|(_, index)| self.remove(index)).is_some()
    }
}
