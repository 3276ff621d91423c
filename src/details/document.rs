//! Reads JSON the way that backends, SDKs and shells write it: any Unicode encoding, any key case, numbers
//! as strings, and a list of one as its only item.

use serde_json::Value;

use crate::error::{Result, error};

/// The largest JSON document, in bytes.
pub const MAX_JSON_LEN: usize = 1 << 20;

pub(crate) fn parse(bytes: &[u8]) -> Result<Value> {
    if bytes.len() > MAX_JSON_LEN {
        return Err(error!(
            InvalidInput,
            "the JSON is {} bytes long: the limit is {MAX_JSON_LEN}",
            bytes.len()
        ));
    }
    let text = decode(bytes)?;
    // C callers often count the terminator.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
    if text.trim().is_empty() {
        return Err(error!(InvalidInput, "the JSON is empty"));
    }
    serde_json::from_str(text).map_err(|cause| error!(InvalidInput, "this is not valid JSON: {cause}"))
}

/// JSON starts with an ASCII character, which gives UTF-16 away even without a byte-order mark.
fn decode(bytes: &[u8]) -> Result<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(error!(InvalidInput, "the JSON is UTF-32: save it as UTF-8"));
        }
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => u16::from_be_bytes,
        // A legacy code page in a field that nobody reads must not cost the match.
        _ => return Ok(String::from_utf8_lossy(bytes).into_owned()),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Ok(String::from_utf16_lossy(&units))
}

/// A key's letters and digits in lower case: `IpAddress`, `ipAddress` and `ip_address` are one key.
pub(crate) fn fold(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase())
}

/// The value under any spelling of `name`. Null counts as absent.
pub(crate) fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = object.as_object()?.iter();
    fields.find(|(key, value)| !value.is_null() && fold(key).eq(fold(name))).map(|(_, value)| value)
}

/// A list's items. PowerShell writes a list of one without its brackets.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A string, or a number as it is written.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A port from 1 to 65535, as a number or a string.
pub(crate) fn port(value: &Value) -> Option<u16> {
    let number: f64 = text(value)?.trim().parse().ok()?;
    (number.fract() == 0.0 && (1.0..=65535.0).contains(&number)).then_some(number as u16)
}
