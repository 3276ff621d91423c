//! From the egress to the client.

use super::fields::{Reader, Writer};
use super::{Acks, Cookie, Header, Nonce};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Down {
    pub number: u32,
    pub acks: Acks,
    /// The egress is keeping the game's packets back, so the gap may still grow.
    pub holding: bool,
    pub gap: Gap,
    pub body: DownBody,
}

/// The latest run of normal messages that the ring overwrote: from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gap {
    pub start: u32,
    pub end: u32,
}

/// Each class numbers its messages by itself, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Normal = 0,
    Critical = 1,
    Droppable = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DownBody {
    Game { class: Class, message: u32 },
    Ack,
    Pong(Pong),
    Challenge(Challenge),
}

/// A session's answer, on the path by which a packet came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pong {
    /// The probe's number, or 0 if another kind of packet came by an unknown path.
    pub probe: u32,
    /// If the probe had this cookie, its slot now names this path.
    pub cookie: Cookie,
}

/// The answer to a probe whose nonces name no session. Its header's other fields are zero.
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
}

impl Header for Down {
    #[inline]
    fn read(fields: &mut Reader) -> Option<Self> {
        use Verdict::*;
        let (kind, number) = (fields.u8()?, fields.u32()?);
        let acks = Acks { latest: fields.u32()?, bits: u64::from_be_bytes(fields.take()?) };
        let (holding, gap) = (fields.flag()?, Gap { start: fields.u32()?, end: fields.u32()? });
        let body = match kind {
            0 => DownBody::Game { class: Class::Normal, message: fields.u32()? },
            1 => DownBody::Game { class: Class::Critical, message: fields.u32()? },
            2 => DownBody::Game { class: Class::Droppable, message: fields.u32()? },
            3 => DownBody::Ack,
            5 => DownBody::Pong(Pong { probe: fields.u32()?, cookie: fields.take()? }),
            6 => DownBody::Challenge(Challenge {
                verdict: *[NotYet, TimedOut, Restarted, Replaced, Overflowed]
                    .get(usize::from(fields.u8()?))?,
                nonce: fields.take()?,
                cookie: fields.take()?,
                grace_seconds: u16::from_be_bytes(fields.take()?),
            }),
            _ => return None,
        };
        Some(Self { number, acks, holding, gap, body })
    }

    #[inline]
    fn write(&self, fields: &mut Writer) {
        let kind = match self.body {
            DownBody::Game { class, .. } => class as u8,
            DownBody::Ack => 3,
            DownBody::Pong(_) => 5,
            DownBody::Challenge(_) => 6,
        };
        fields.put([kind]).u32(self.number).u32(self.acks.latest).put(self.acks.bits.to_be_bytes());
        fields.put([self.holding.into()]).u32(self.gap.start).u32(self.gap.end);
        match self.body {
            DownBody::Game { message, .. } => fields.u32(message),
            DownBody::Ack => fields,
            DownBody::Pong(Pong { probe, cookie }) => fields.u32(probe).put(cookie),
            DownBody::Challenge(Challenge { verdict, nonce, cookie, grace_seconds }) => {
                fields.put([verdict as u8]).put(nonce).put(cookie).put(grace_seconds.to_be_bytes())
            }
        };
    }

    #[inline]
    fn is_game(&self) -> bool {
        matches!(self.body, DownBody::Game { .. })
    }
}
