//! The signed form: one frame of a handshake, in the clear, under a MAC.

use super::fields::{Reader, Writer};
use super::frame::kind;
use super::prefix::TAG_LEN;
use super::{Direction, Form, Frame, Frames, Header, Key, Packet, Prefix, is_same};

#[inline]
pub(super) fn read<D: Direction>(bytes: &[u8]) -> Option<Packet<'_, D>> {
    let Prefix { form, channel } = Prefix::of(bytes).filter(|prefix| prefix.form == Form::Signed)?;
    let mut fields = Reader(&bytes[TAG_LEN + 1..]);
    let header = Header::read(channel, fields.u32()?, &mut fields)?;
    let kind = fields.u8().filter(|kind| D::carries(form, kind ^ kind::LAST))?;
    Some(Packet { header, frames: Frames::new(form, Some(kind), fields)? })
}

impl Key {
    /// Writes a signed packet into `out`, and returns its length.
    pub fn sign<D: Direction>(&self, header: &Header<D>, frame: Frame, out: &mut [u8]) -> usize {
        let mut fields = Writer { bytes: out, len: TAG_LEN };
        header.write(Form::Signed, &mut fields);
        frame.write_body(fields.put(&[frame.kind() | kind::LAST]));
        let len = fields.len;
        let mac = self.mac(&out[TAG_LEN..len], []);
        out[..TAG_LEN].copy_from_slice(&mac[..TAG_LEN]);
        len
    }

    /// Whether a signed packet has this key's tag.
    #[inline]
    pub fn has_signed(&self, packet: &[u8]) -> bool {
        let Some((tag, covered)) = packet.split_first_chunk::<TAG_LEN>() else { return false };
        let (mut given, mut right) = ([0; 16], self.mac(covered, []));
        given[..TAG_LEN].copy_from_slice(tag);
        right[TAG_LEN..].fill(0);
        is_same(given, right)
    }
}
