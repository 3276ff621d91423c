//! Fixed-width, big-endian fields.

/// Room for the longest header, a probe's.
const CAPACITY: usize = 75;

pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    #[inline]
    pub fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.take().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn flag(&mut self) -> Option<bool> {
        self.u8().filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }
}

pub struct Writer {
    pub bytes: [u8; CAPACITY],
    pub len: usize,
}

impl Writer {
    /// Leaves `len` bytes to be filled in later.
    #[inline]
    pub fn after(len: usize) -> Self {
        Self { bytes: [0; CAPACITY], len }
    }

    #[inline]
    pub fn put<const N: usize>(&mut self, field: [u8; N]) -> &mut Self {
        self.bytes[self.len..][..N].copy_from_slice(&field);
        self.len += N;
        self
    }

    #[inline]
    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.put(value.to_be_bytes())
    }
}
