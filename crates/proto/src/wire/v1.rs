//! Version 1: one frame at most, in the clear, under a MAC.

use super::fields::{Reader, Writer};
use super::frame::kind;
use super::packet::TAG_LEN;
use super::{Direction, Frame, Frames, Header, Key, Options, Packet, Version, is_same};

#[inline]
pub(super) fn read<D: Direction>(bytes: &[u8]) -> Option<Packet<'_, D>> {
    let version = Version::of(bytes).filter(|&version| version == Version::One)?;
    let mut fields = Reader(&bytes[TAG_LEN + 1..]);
    let (kind, number) = (fields.u8()?, fields.u32()?);
    let header = Header::read(number, &mut fields).filter(|header| header.options == Options::default())?;
    let first = match kind {
        kind::NONE => None,
        _ if D::carries(version, kind) => Some(kind | kind::LAST),
        _ => return None,
    };
    Some(Packet { version, header, frames: Frames::new(version, first, fields)? })
}

impl Key {
    /// Writes a packet of version 1 into `out`, and returns its length.
    #[inline]
    pub fn sign<D: Direction>(&self, header: &Header<D>, frame: Option<Frame>, out: &mut [u8]) -> usize {
        let mut fields = Writer { bytes: out, len: TAG_LEN };
        fields.put(&[Version::One as u8, frame.map_or(kind::NONE, |frame| frame.kind())]);
        header.write(Options::default(), &mut fields);
        frame.inspect(|frame| frame.write_body(&mut fields));
        let len = fields.len;
        let mac = self.mac(&out[TAG_LEN..len], []);
        out[..TAG_LEN].copy_from_slice(&mac[..TAG_LEN]);
        len
    }

    /// Whether a packet of version 1 has this key's tag.
    #[inline]
    pub fn has_signed(&self, packet: &[u8]) -> bool {
        let Some((tag, covered)) = packet.split_first_chunk::<TAG_LEN>() else { return false };
        let (mut given, mut right) = ([0; 16], self.mac(covered, []));
        given[..TAG_LEN].copy_from_slice(tag);
        right[TAG_LEN..].fill(0);
        is_same(given, right)
    }
}
