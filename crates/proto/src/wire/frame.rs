//! What a packet carries. In version 1 that is one frame at most.

use std::marker::PhantomData;
use std::ops::Range;

use super::fields::{Reader, Writer};
use super::header::slot;
use super::{Cookie, Direction, MAX_FRAMES, MAX_PAYLOAD, Nonce, Nonces, Slot, Version};

pub(super) mod kind {
    /// Plus the class.
    pub const MESSAGE: u8 = 0;
    /// Version 1's packet without a frame.
    pub const NONE: u8 = 3;
    pub const PROBE: u8 = 4;
    pub const PONG: u8 = 5;
    pub const CHALLENGE: u8 = 6;
    /// Plus the class.
    pub const COPY: u8 = 8;
    /// Plus the class.
    pub const PIECE: u8 = 12;
    pub const SIZE_PROBE: u8 = 16;
    pub const TOO_LARGE: u8 = 17;
    /// Added to a kind whose frame runs to the packet's end, and so has no length.
    pub const LAST: u8 = 0x80;

    #[inline]
    pub fn without_class(kind: u8) -> u8 {
        if matches!(kind, 0..=2 | 8..=10 | 12..=14) { kind & !3 } else { kind }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// One of the game's packets.
    Message(MessageId, &'a [u8]),
    /// The same, for a message that an earlier packet carried and may have lost.
    Copy(MessageId, &'a [u8]),
    Piece(Piece, &'a [u8]),
    Probe(Probe),
    Pong(Pong),
    Challenge(Challenge),
    /// So many bytes of padding. The egress answers with its own.
    SizeProbe(usize),
    /// A message of this length could not be split, and was lost.
    TooLarge(u16),
}

/// Each class numbers its messages by itself, from 0. All inputs are normal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Class {
    #[default]
    Normal = 0,
    Critical = 1,
    Droppable = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MessageId {
    pub class: Class,
    pub number: u32,
}

/// One of a message's parts. They are equally long, but for the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    pub id: MessageId,
    /// The whole message's length.
    pub total: u16,
    pub index: u8,
    pub count: u8,
}

impl Piece {
    pub const MAX_COUNT: usize = 64;
    /// What a piece's frame has before its bytes, beyond what a message's has.
    pub const EXTRA: usize = 4;

    /// Where it lies in the message.
    pub fn range(&self) -> Range<usize> {
        let (total, index) = (usize::from(self.total), usize::from(self.index));
        let len = total.div_ceil(self.count.into());
        index * len..total.min((index + 1) * len)
    }

    pub fn is_last(&self) -> bool {
        self.index + 1 == self.count
    }

    fn fits(&self, bytes: &[u8]) -> bool {
        let is_in_range = (2..=Self::MAX_COUNT).contains(&self.count.into()) && self.index < self.count;
        is_in_range
            && usize::from(self.total) <= MAX_PAYLOAD
            && !bytes.is_empty()
            && self.range().len() == bytes.len()
    }
}

/// It opens a session, ties a slot to the path that it takes, and measures that path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub slot: Slot,
    pub cookie: Cookie,
    pub nonces: Nonces,
}

/// A session's answer, on the path by which a packet came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pong {
    /// The probe's number, or 0 if another kind of packet came by an unknown path.
    pub probe: u32,
    /// If the probe had this cookie, its slot now names this path.
    pub cookie: Cookie,
}

/// The answer to a probe whose nonces name no session. Its packet's header is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Challenge {
    pub verdict: Verdict,
    pub nonce: Nonce,
    pub cookie: Cookie,
    pub grace_seconds: u16,
}

/// Why there is no such session. All but the first stay true for good, so a recording of one misleads nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    NotYet = 0,
    TimedOut = 1,
    Restarted = 2,
    Replaced = 3,
    Overflowed = 4,
    /// The token is for another server than the session's. Only clients that offer version 2 are told so.
    OtherServer = 5,
}

impl Verdict {
    pub const ALL: [Self; 6] =
        [Self::NotYet, Self::TimedOut, Self::Restarted, Self::Replaced, Self::Overflowed, Self::OtherServer];
}

impl<'a> Frame<'a> {
    /// What a further message adds to a packet, besides its bytes: a kind, a length and a number.
    pub const MESSAGE_OVERHEAD: usize = 7;

    /// The message that it holds, whole or in part.
    #[inline]
    pub fn message(&self) -> Option<MessageId> {
        match *self {
            Self::Message(id, _) | Self::Copy(id, _) | Self::Piece(Piece { id, .. }, _) => Some(id),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn kind(&self) -> u8 {
        match *self {
            Self::Message(id, _) => kind::MESSAGE + id.class as u8,
            Self::Copy(id, _) => kind::COPY + id.class as u8,
            Self::Piece(piece, _) => kind::PIECE + piece.id.class as u8,
            Self::Probe(_) => kind::PROBE,
            Self::Pong(_) => kind::PONG,
            Self::Challenge(_) => kind::CHALLENGE,
            Self::SizeProbe(_) => kind::SIZE_PROBE,
            Self::TooLarge(_) => kind::TOO_LARGE,
        }
    }

    #[inline]
    pub(super) fn write_body(&self, fields: &mut Writer) {
        match *self {
            Self::Message(id, bytes) | Self::Copy(id, bytes) => fields.u32(id.number).put(bytes),
            Self::Piece(Piece { id, total, index, count }, bytes) => {
                fields.u32(id.number).u16(total).put(&[index, count]).put(bytes)
            }
            Self::Probe(Probe { slot, cookie, nonces }) => {
                fields.put(&[slot]).put(&cookie).put(&nonces.client).put(&nonces.egress)
            }
            Self::Pong(Pong { probe, cookie }) => fields.u32(probe).put(&cookie),
            Self::Challenge(Challenge { verdict, nonce, cookie, grace_seconds }) => {
                fields.put(&[verdict as u8]).put(&nonce).put(&cookie).u16(grace_seconds)
            }
            Self::SizeProbe(len) => fields.zeros(len),
            Self::TooLarge(len) => fields.u16(len),
        };
    }

    #[inline]
    fn read_body(kind: u8, body: &'a [u8]) -> Option<Self> {
        let fields = &mut Reader(body);
        let id = |fields: &mut Reader| {
            let class = *[Class::Normal, Class::Critical, Class::Droppable].get(usize::from(kind & 3))?;
            Some(MessageId { class, number: fields.u32()? })
        };
        let payload = |fields: &mut Reader<'a>| Some(fields.rest()).filter(|it| it.len() <= MAX_PAYLOAD);
        let frame = match kind::without_class(kind) {
            kind::MESSAGE => Self::Message(id(fields)?, payload(fields)?),
            kind::COPY => Self::Copy(id(fields)?, payload(fields)?),
            kind::PIECE => {
                let piece =
                    Piece { id: id(fields)?, total: fields.u16()?, index: fields.u8()?, count: fields.u8()? };
                Self::Piece(piece, payload(fields).filter(|bytes| piece.fits(bytes))?)
            }
            kind::PROBE => Self::Probe(Probe {
                slot: slot(fields.u8()?)?,
                cookie: fields.take()?,
                nonces: Nonces { client: fields.take()?, egress: fields.take()? },
            }),
            kind::PONG => Self::Pong(Pong { probe: fields.u32()?, cookie: fields.take()? }),
            kind::CHALLENGE => Self::Challenge(Challenge {
                verdict: *Verdict::ALL.get(usize::from(fields.u8()?))?,
                nonce: fields.take()?,
                cookie: fields.take()?,
                grace_seconds: fields.u16()?,
            }),
            kind::SIZE_PROBE => Self::SizeProbe(fields.rest().len()),
            kind::TOO_LARGE => Self::TooLarge(fields.u16()?),
            _ => return None,
        };
        fields.0.is_empty().then_some(frame)
    }
}

/// A packet's frames, all of them well formed. Those of unknown kinds are left out.
#[derive(Clone)]
pub struct Frames<'a, D> {
    /// Most packets have no other, so it is read only once.
    first: Option<Frame<'a>>,
    version: Version,
    /// Of the next frame.
    kind: Option<u8>,
    rest: Reader<'a>,
    direction: PhantomData<D>,
}

impl<'a, D: Direction> Frames<'a, D> {
    /// `rest` follows the first frame's kind. Returns `None` if any frame is malformed.
    #[inline]
    pub(super) fn new(version: Version, kind: Option<u8>, rest: Reader<'a>) -> Option<Self> {
        let mut frames = Self { first: None, version, kind, rest, direction: PhantomData };
        if let Some(kind) = kind {
            frames.first = frames.read(kind)?;
        }
        let (mut trial, mut count) = (frames.clone(), 1);
        while let Some(kind) = trial.kind.filter(|_| count < MAX_FRAMES) {
            trial.read(kind)?;
            count += 1;
        }
        (trial.kind.is_none() && trial.rest.0.is_empty()).then_some(frames)
    }

    /// The inner `None` is a frame of an unknown kind.
    #[inline(always)]
    fn read(&mut self, kind: u8) -> Option<Option<Frame<'a>>> {
        let len = if kind & kind::LAST == 0 { self.rest.u16()?.into() } else { self.rest.0.len() };
        let (body, kind) = (self.rest.0.split_off(..len)?, kind & !kind::LAST);
        self.kind = self.rest.u8();
        if D::carries(self.version, kind) { Frame::read_body(kind, body).map(Some) } else { Some(None) }
    }
}

impl<'a, D: Direction> Iterator for Frames<'a, D> {
    type Item = Frame<'a>;

    #[inline]
    fn next(&mut self) -> Option<Frame<'a>> {
        while self.first.is_none() {
            self.first = self.read(self.kind?)?;
        }
        self.first.take()
    }
}
