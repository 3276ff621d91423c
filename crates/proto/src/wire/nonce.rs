//! The nonces that name a session, and choose its version. The keys depend on both, so nobody can alter the choice.

use super::Version;

pub type Nonce = [u8; 16];

/// A client's nonce that starts with these bytes goes on with the highest version that the client speaks. Those of
/// version 1 are random throughout.
const OFFER: [u8; 5] = *b"relay";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nonces {
    pub client: Nonce,
    /// Zero until the egress has sent one. Its first byte is the version that the egress chose, or 0 for version 1.
    pub egress: Nonce,
}

impl Nonces {
    /// Starts a handshake that offers version 2. Ten of the `random` bytes are kept.
    pub fn offering(mut random: Nonce) -> Self {
        random[..OFFER.len()].copy_from_slice(&OFFER);
        random[OFFER.len()] = Version::Two as u8;
        Self { client: random, egress: Nonce::default() }
    }

    /// The highest version that the client offers and we speak.
    pub fn offered(&self) -> Version {
        let offers = self.client.starts_with(&OFFER) && self.client[OFFER.len()] >= Version::Two as u8;
        if offers { Version::Two } else { Version::One }
    }

    pub fn version(&self) -> Version {
        if self.egress[0] == Version::Two as u8 { self.offered() } else { Version::One }
    }
}
