//! Puts the token in front of a payload, within the MTU and the caller's buffer.

use crate::error::{Error, Result, error};

/// Whether a payload past the MTU is refused, or left for IP to fragment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mtu {
    Enforce,
    #[cfg(feature = "net")]
    Ignore,
}

/// A datagram under construction. Framing is the last step that can fail, and comes before the router
/// changes anything.
pub(crate) trait Frame<'p> {
    /// The payload.
    fn parts(&self) -> impl Iterator<Item = &'p [u8]> + Clone;

    #[inline]
    fn payload_len(&self) -> usize {
        self.parts().fold(0, |sum, part| sum.saturating_add(part.len()))
    }

    /// Writes `prefix` and the payload next to each other.
    fn write(&mut self, prefix: &[u8]) -> Result<()>;
}

/// Copies the payload's parts into a separate buffer.
pub(crate) struct Gathered<'a, Parts> {
    pub parts: Parts,
    pub datagram: &'a mut [u8],
}

impl<'p, Parts: Iterator<Item = &'p [u8]> + Clone> Frame<'p> for Gathered<'_, Parts> {
    #[inline]
    fn parts(&self) -> impl Iterator<Item = &'p [u8]> + Clone {
        self.parts.clone()
    }

    #[inline]
    fn write(&mut self, prefix: &[u8]) -> Result<()> {
        let needed = prefix.len() + self.payload_len();
        if needed > self.datagram.len() {
            return Err(too_small("buffer", self.datagram.len(), needed));
        }
        self.datagram[..prefix.len()].copy_from_slice(prefix);
        let mut end = prefix.len();
        for part in self.parts.clone() {
            self.datagram[end..][..part.len()].copy_from_slice(part);
            end += part.len();
        }
        Ok(())
    }
}

/// Leaves the payload where it is, and writes into the end of the room before it.
pub(crate) struct InPlace<'a> {
    pub headroom: &'a mut [u8],
    pub payload: &'a [u8],
}

impl<'p> Frame<'p> for InPlace<'p> {
    fn parts(&self) -> impl Iterator<Item = &'p [u8]> + Clone {
        std::iter::once(self.payload)
    }

    fn write(&mut self, prefix: &[u8]) -> Result<()> {
        let room = self.headroom.len();
        let start =
            room.checked_sub(prefix.len()).ok_or_else(|| too_small("headroom", room, prefix.len()))?;
        self.headroom[start..].copy_from_slice(prefix);
        Ok(())
    }
}

#[cold]
fn too_small(what: &str, has: usize, needed: usize) -> Error {
    error!(BufferTooSmall, "the {what} holds {has} bytes, and {needed} are needed")
}

/// The largest UDP payload that an IP packet of `mtu` bytes can carry.
pub(super) fn max_datagram(mtu: Option<u32>, ipv4_only: bool) -> usize {
    mtu.unwrap_or(65_535) as usize - ip_and_udp_headers(ipv4_only)
}

pub(crate) fn ip_and_udp_headers(is_ipv4: bool) -> usize {
    if is_ipv4 { 20 + 8 } else { 40 + 8 }
}

/// Frames the payload and returns the datagram's length.
#[inline]
pub(super) fn write<'p>(frame: &mut impl Frame<'p>, prefix: &[u8], max_datagram: usize) -> Result<usize> {
    let length = prefix.len().saturating_add(frame.payload_len());
    if length > max_datagram {
        return Err(too_large(frame.payload_len(), prefix.len(), max_datagram));
    }
    frame.write(prefix)?;
    Ok(length)
}

#[cold]
pub(super) fn too_large(payload_len: usize, overhead: usize, max_datagram: usize) -> Error {
    error!(
        PayloadTooLarge,
        "the payload is {payload_len} bytes: with {overhead} bytes of overhead the MTU leaves room for {}",
        max_datagram.saturating_sub(overhead)
    )
}
