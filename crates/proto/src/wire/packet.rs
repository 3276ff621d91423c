//! Sealing and opening, in either form.

use super::encrypted::Aead;
use super::{Direction, Form, Frame, Frames, Header, Key, Prefix, signed};

pub struct Packet<'a, D> {
    pub header: Header<D>,
    pub frames: Frames<'a, D>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejected {
    Malformed,
    Forged,
}

impl<'a, D: Direction> Packet<'a, D> {
    /// Reads a signed packet, which anyone may have written until [`Key::has_signed`] says otherwise.
    #[inline]
    pub fn peek(bytes: &'a [u8]) -> Option<Self> {
        signed::read(bytes)
    }

    /// The frame of such a packet.
    #[inline]
    pub fn peek_frame(bytes: &'a [u8]) -> Option<Frame<'a>> {
        Self::peek(bytes)?.frames.next()
    }
}

/// The keys of one direction of a session.
pub struct Cipher {
    pub(crate) mac: Key,
    pub(super) aead: Aead,
}

impl Cipher {
    /// Writes a packet into `out`, and returns its length. **No header's number may be sealed twice.**
    ///
    /// A probe or a query is signed, and all else is encrypted.
    #[inline]
    pub fn seal<'a, D: Direction>(
        &self,
        header: &Header<D>,
        frames: impl IntoIterator<Item = Frame<'a>>,
        out: &mut [u8],
    ) -> usize {
        let mut frames = frames.into_iter();
        match frames.next() {
            Some(first @ (Frame::Probe(_) | Frame::Query(_))) => self.mac.sign(header, first, out),
            first => self.aead.seal(header, first, frames, out),
        }
    }

    /// Checks a packet, and decrypts it where it lies. Of signed packets, only probes belong to a session.
    #[inline]
    pub fn open<'a, D: Direction>(&self, bytes: &'a mut [u8]) -> Result<Packet<'a, D>, Rejected> {
        match Prefix::of(bytes).ok_or(Rejected::Malformed)? {
            Prefix { form: Form::Encrypted, channel } => self.aead.open(channel, bytes),
            Prefix { form: Form::Signed, .. } => {
                let packet = Packet::peek(bytes).ok_or(Rejected::Malformed)?;
                let is_probe = matches!(packet.frames.clone().next(), Some(Frame::Probe(_)));
                (is_probe && self.mac.has_signed(bytes)).then_some(packet).ok_or(Rejected::Forged)
            }
        }
    }
}
