//! Reads the documents that users hand in.

use std::io::{self, Read};

const MAX_LEN: usize = 1 << 20;
const _: () = assert!(MAX_LEN == relaykit::MAX_JSON_LEN);

/// All that `source` holds, unless that is past the limit.
pub fn read_document(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MAX_LEN as u64 + 1).read_to_end(&mut bytes)? > MAX_LEN {
        return Err(io::Error::other("it is longer than the limit of 1 MiB"));
    }
    Ok(bytes)
}
