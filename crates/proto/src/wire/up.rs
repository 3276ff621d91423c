//! From the client to the egress.

use super::fields::{Reader, Writer};
use super::{Acks, Cookie, Header, Nonces};

/// The client's number for a relay, below [`Steering::SLOTS`].
pub type Slot = u8;
const NO_SLOT: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Up {
    pub number: u32,
    pub acks: Acks,
    pub steering: Steering,
    pub body: UpBody,
}

/// Where the client wants its packets sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// It changes when whatever is unacknowledged should be sent again.
    pub epoch: u8,
    pub primary: Slot,
    /// A relay for copies.
    pub secondary: Option<Slot>,
    /// No relay is known to work, so a missing acknowledgement is no ordinary loss.
    pub no_path: bool,
}

impl Steering {
    pub const SLOTS: usize = 64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpBody {
    Game { message: u32 },
    Ack,
    Probe(Probe),
}

/// It opens a session, ties a slot to the path that it takes, and measures that path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub slot: Slot,
    pub cookie: Cookie,
    pub nonces: Nonces,
}

fn slot(byte: u8) -> Option<Slot> {
    (usize::from(byte) < Steering::SLOTS).then_some(byte)
}

impl Header for Up {
    #[inline]
    fn read(fields: &mut Reader) -> Option<Self> {
        let (kind, number) = (fields.u8()?, fields.u32()?);
        let acks = Acks { latest: fields.u32()?, bits: u64::from_be_bytes(fields.take()?) };
        let steering = Steering {
            epoch: fields.u8()?,
            primary: slot(fields.u8()?)?,
            secondary: match fields.u8()? {
                NO_SLOT => None,
                byte => Some(slot(byte)?),
            },
            no_path: fields.flag()?,
        };
        let body = match kind {
            0 => UpBody::Game { message: fields.u32()? },
            3 => UpBody::Ack,
            4 => UpBody::Probe(Probe {
                slot: slot(fields.u8()?)?,
                cookie: fields.take()?,
                nonces: Nonces { client: fields.take()?, egress: fields.take()? },
            }),
            _ => return None,
        };
        Some(Self { number, acks, steering, body })
    }

    #[inline]
    fn write(&self, fields: &mut Writer) {
        let kind = match self.body {
            UpBody::Game { .. } => 0,
            UpBody::Ack => 3,
            UpBody::Probe(_) => 4,
        };
        let Steering { epoch, primary, secondary, no_path } = self.steering;
        fields.put([kind]).u32(self.number).u32(self.acks.latest).put(self.acks.bits.to_be_bytes());
        fields.put([epoch, primary, secondary.unwrap_or(NO_SLOT), no_path.into()]);
        match self.body {
            UpBody::Game { message } => fields.u32(message),
            UpBody::Ack => fields,
            UpBody::Probe(Probe { slot, cookie, nonces }) => {
                fields.put([slot]).put(cookie).put(nonces.client).put(nonces.egress)
            }
        };
    }

    #[inline]
    fn is_game(&self) -> bool {
        matches!(self.body, UpBody::Game { .. })
    }
}
