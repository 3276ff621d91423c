//! Puts the token in front of a payload, within the MTU and the caller's buffer.

use crate::error::{Error, Result, error};

/// Whether a payload past the MTU is refused, or left for IP to fragment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mtu {
    Enforce,
    #[cfg(feature = "net")]
    Ignore,
}

/// A datagram under construction: a payload, and where the result goes. Whatever can fail comes before the router
/// changes anything.
pub(crate) trait Frame {
    /// The payload.
    fn parts(&self) -> impl Iterator<Item = &[u8]> + Clone;

    #[inline]
    fn payload_len(&self) -> usize {
        self.parts().fold(0, |sum, part| sum.saturating_add(part.len()))
    }

    /// Fails unless there is room for a datagram of `length` bytes, of which `prefix_len` go before the payload.
    fn require(&self, prefix_len: usize, length: usize) -> Result<()>;

    /// Writes `prefix` and the payload next to each other, once there is known to be room.
    fn write(&mut self, prefix: &[u8]);

    /// Has `make` give the whole datagram, of at most so many bytes. With `keeps_payload`, that stays as it is.
    #[cfg(feature = "native")]
    fn replace<'d>(&mut self, keeps_payload: bool, make: impl FnOnce(&Self, usize) -> Option<&'d [u8]>);
}

/// Copies the payload's parts into a separate buffer.
pub(crate) struct Gathered<'a, Parts> {
    pub parts: Parts,
    pub datagram: &'a mut [u8],
}

impl<'p: 'a, 'a, Parts: Iterator<Item = &'p [u8]> + Clone> Frame for Gathered<'a, Parts> {
    #[inline]
    fn parts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.parts.clone().map(|part| -> &[u8] { part })
    }

    #[inline]
    fn require(&self, _: usize, length: usize) -> Result<()> {
        let room = self.datagram.len();
        if length > room { Err(too_small("buffer", room, length)) } else { Ok(()) }
    }

    #[inline]
    fn write(&mut self, prefix: &[u8]) {
        self.datagram[..prefix.len()].copy_from_slice(prefix);
        let mut end = prefix.len();
        for part in self.parts.clone() {
            self.datagram[end..][..part.len()].copy_from_slice(part);
            end += part.len();
        }
    }

    #[cfg(feature = "native")]
    #[inline]
    fn replace<'d>(&mut self, _: bool, make: impl FnOnce(&Self, usize) -> Option<&'d [u8]>) {
        if let Some(datagram) = make(self, self.datagram.len()) {
            self.datagram[..datagram.len()].copy_from_slice(datagram);
        }
    }
}

/// Leaves the payload where it is, at the end of the buffer, and writes into the room before it.
pub(crate) struct InPlace<'a> {
    buffer: &'a mut [u8],
    headroom: usize,
    /// Where the datagram ends.
    pub end: usize,
    /// The caller is told where the datagram is, so it need not end with the buffer.
    #[cfg_attr(not(feature = "native"), expect(dead_code))]
    can_move: bool,
}

impl<'a> InPlace<'a> {
    pub fn new(buffer: &'a mut [u8], headroom: usize, can_move: bool) -> Result<Self> {
        if headroom > buffer.len() {
            return Err(error!(InvalidArgument, "a headroom of {headroom} bytes is longer than the buffer"));
        }
        Ok(Self { end: buffer.len(), buffer, headroom, can_move })
    }
}

impl Frame for InPlace<'_> {
    fn parts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        std::iter::once(&self.buffer[self.headroom..])
    }

    fn require(&self, prefix_len: usize, _: usize) -> Result<()> {
        if prefix_len > self.headroom {
            Err(too_small("headroom", self.headroom, prefix_len))
        } else {
            Ok(())
        }
    }

    fn write(&mut self, prefix: &[u8]) {
        self.buffer[self.headroom - prefix.len()..self.headroom].copy_from_slice(prefix);
    }

    #[cfg(feature = "native")]
    fn replace<'d>(&mut self, keeps_payload: bool, make: impl FnOnce(&Self, usize) -> Option<&'d [u8]>) {
        let end = match keeps_payload {
            true if self.can_move => self.headroom,
            true => 0,
            false => self.buffer.len(),
        };
        if let Some(datagram) = make(self, end) {
            self.buffer[end - datagram.len()..end].copy_from_slice(datagram);
            self.end = end;
        }
    }
}

#[cold]
pub(super) fn too_small(what: &str, has: usize, needed: usize) -> Error {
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
pub(super) fn write(frame: &mut impl Frame, prefix: &[u8], max_datagram: usize) -> Result<usize> {
    let length = prefix.len().saturating_add(frame.payload_len());
    if length > max_datagram {
        return Err(too_large(frame.payload_len(), prefix.len(), max_datagram));
    }
    frame.require(prefix.len(), length)?;
    frame.write(prefix);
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
