//! Keys, and what is derived from them. SipHash-2-4 with 128 bits of output is the one primitive.

use std::fmt;
use std::hash::{Hash, Hasher};

use siphasher::sip128::{Hasher128, SipHasher24};

pub type Nonce = [u8; 16];
/// The egress's proof that a client can receive at an address. Only the egress can make or check one.
pub type Cookie = [u8; 8];

/// Together they name a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nonces {
    pub client: Nonce,
    /// Zero until the egress has sent one.
    pub egress: Nonce,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(pub [u8; 16]);

#[derive(Clone, Copy, Debug)]
pub struct TrafficKeys {
    pub up: Key,
    pub down: Key,
}

impl Key {
    /// Of the parts, joined.
    #[inline]
    pub fn mac<'a>(&self, first: &[u8], rest: impl IntoIterator<Item = &'a [u8]>) -> [u8; 16] {
        let mut hasher = SipHasher24::new_with_key(&self.0);
        hasher.write(first);
        rest.into_iter().for_each(|part| hasher.write(part));
        hasher.finish128().as_bytes()
    }

    /// For values that only their maker checks, since `Hash` differs between builds.
    pub fn private_mac(&self, value: impl Hash) -> [u8; 8] {
        let mut hasher = SipHasher24::new_with_key(&self.0);
        value.hash(&mut hasher);
        hasher.finish().to_be_bytes()
    }

    /// From a `SessionKey`.
    pub fn traffic_keys(&self, nonces: &Nonces) -> TrafficKeys {
        let derive = |label: &[u8]| Self(self.mac(label, [&nonces.client[..], &nonces.egress]));
        TrafficKeys { up: derive(b"relaykit v1 up"), down: derive(b"relaykit v1 down") }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
