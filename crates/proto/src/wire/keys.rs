//! Keys, and what is derived from them, by SipHash-2-4 with 128 bits of output.

use std::fmt;
use std::hash::{Hash, Hasher};

use siphasher::sip128::{Hasher128, SipHasher24};

use super::encrypted::Aead;
use super::{Cipher, SessionName};

/// The egress's proof that a client can receive at an address. Only the egress can make or check one.
pub type Cookie = [u8; 8];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(pub [u8; 16]);

pub struct TrafficKeys {
    pub up: Cipher,
    pub down: Cipher,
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

    /// From a `SessionKey`: the keys of signed packets, up and down.
    pub fn signing_keys(&self, name: &SessionName) -> [Key; 2] {
        self.derive(name, ["relaykit v3 sign up", "relaykit v3 sign down"])
    }

    /// From a `SessionKey`.
    pub fn traffic_keys(&self, name: &SessionName) -> TrafficKeys {
        let (signing, encrypting) = (self.signing_keys(name), self.encrypting_keys(name));
        let [up, down] = [0, 1].map(|way| Cipher { mac: signing[way], aead: Aead::new(encrypting[way]) });
        TrafficKeys { up, down }
    }

    pub(super) fn encrypting_keys(&self, name: &SessionName) -> [Key; 2] {
        self.derive(name, ["relaykit v3 encrypt up", "relaykit v3 encrypt down"])
    }

    fn derive(&self, name: &SessionName, labels: [&str; 2]) -> [Key; 2] {
        labels.map(|label| Self(self.mac(label.as_bytes(), [&name.bytes()[..]])))
    }
}

/// Compares secrets as one word, so that the time taken says nothing of where they differ.
#[inline]
pub fn is_same(given: [u8; 16], right: [u8; 16]) -> bool {
    std::hint::black_box(u128::from_ne_bytes(given) ^ u128::from_ne_bytes(right)) == 0
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
