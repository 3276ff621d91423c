//! What both directions share: a tag, a version, a header and a payload.

use std::ops::Deref;

use super::Key;
use super::fields::{Reader, Writer};

/// The most bytes of the game's own in one packet.
pub const MAX_PAYLOAD: usize = 4096;
const VERSION: u8 = 1;
/// It goes first, so that a payload can be framed where it lies.
const TAG_LEN: usize = 12;

/// The fields of one direction.
pub trait Header: Sized {
    #[doc(hidden)]
    fn read(fields: &mut Reader) -> Option<Self>;
    #[doc(hidden)]
    fn write(&self, fields: &mut Writer);
    /// Only game packets have a payload.
    fn is_game(&self) -> bool;

    /// The bytes that go before the payload.
    #[inline]
    fn seal<'a>(&self, key: &Key, payload: impl IntoIterator<Item = &'a [u8]>) -> Sealed {
        let mut fields = Writer::after(TAG_LEN);
        self.write(fields.put([VERSION]));
        let mac = key.mac(&fields.bytes[TAG_LEN..fields.len], payload);
        fields.bytes[..TAG_LEN].copy_from_slice(&mac[..TAG_LEN]);
        Sealed(fields)
    }
}

pub struct Sealed(Writer);

impl Deref for Sealed {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.bytes[..self.0.len]
    }
}

/// A well-formed packet, which anyone may have written until [`is_from`](Self::is_from) says otherwise.
pub struct Packet<'a, H> {
    pub header: H,
    pub payload: &'a [u8],
    tag: [u8; TAG_LEN],
    covered: &'a [u8],
}

impl<'a, H: Header> Packet<'a, H> {
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Reader(bytes);
        let tag = fields.take()?;
        let covered = fields.0;
        fields.u8().filter(|&version| version == VERSION)?;
        let header = H::read(&mut fields)?;
        let longest = if header.is_game() { MAX_PAYLOAD } else { 0 };
        (fields.0.len() <= longest).then_some(Self { header, payload: fields.0, tag, covered })
    }

    #[inline]
    pub fn is_from(&self, key: &Key) -> bool {
        let (mut given, mut right) = ([0; 16], key.mac(self.covered, []));
        given[..TAG_LEN].copy_from_slice(&self.tag);
        right[TAG_LEN..].fill(0);
        // One word, so that the time taken says nothing of where they differ.
        std::hint::black_box(u128::from_ne_bytes(given) ^ u128::from_ne_bytes(right)) == 0
    }
}
