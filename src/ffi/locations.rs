//! The list of locations to ping.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::guard::{Handle, free, make, with};
use super::last_error::shorten;
use super::pointers::{Out, array, optional_text, text, write_text};
use super::status::{RELAYKIT_NONE, RELAYKIT_OK, relaykit_status};
use crate::error::{Result, error};
use crate::{Location, Locations};

/// The most locations in a list.
pub const RELAYKIT_MAX_LOCATIONS: usize = 512;
const _: () = assert!(RELAYKIT_MAX_LOCATIONS == crate::MAX_LOCATIONS);

/// The locations to ping, each with a name of its own.
#[derive(Default)]
pub struct relaykit_locations {
    list: Mutex<Locations>,
    poisoned: AtomicBool,
}

impl relaykit_locations {
    pub(super) fn lock(&self) -> Result<MutexGuard<'_, Locations>> {
        (self.list.lock().ok().filter(|_| !self.poisoned.load(Ordering::Relaxed)))
            .ok_or_else(|| error!(Panic, "this list is unusable after an internal error: make a new one"))
    }
}

impl Handle for relaykit_locations {
    const NAME: &str = "locations";

    fn poison(&self) {
        self.poisoned.store(true, Ordering::Relaxed);
    }
}

/// A place where your game can run, and its UDP ping beacon.
#[repr(C)]
pub struct relaykit_location {
    /// 1 to 64 bytes, such as "us-west-2".
    pub name: *const c_char,
    /// A host name or an IP address.
    pub host: *const c_char,
    pub port: u16,
    /// A host to time a TCP connect to if the beacon stays silent, or NULL.
    pub tcp_host: *const c_char,
    pub tcp_port: u16,
    /// Zero.
    pub reserved: [u32; 7],
}

/// Makes an empty list, which you free with `relaykit_locations_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_new(out: *mut *mut relaykit_locations) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { make(out, || Ok(relaykit_locations::default())) }
}

/// Frees the list. Measurements that were started from it go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_free(locations: *mut relaykit_locations) {
    // SAFETY: the header's contract for pointers.
    unsafe { free(locations) }
}

/// Adds locations. One that repeats exactly counts once. Errors: INVALID_INPUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_add(
    locations: *mut relaykit_locations,
    items: *const relaykit_location,
    count: usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        let read = |item: &relaykit_location| {
            if item.reserved.iter().any(|&word| word != 0) {
                return Err(error!(
                    InvalidArgument,
                    "a location's reserved room is not zero: zero the struct first"
                ));
            }
            let location = Location::new(text(item.name, "a name")?, text(item.host, "a host")?, item.port);
            Ok(match optional_text(item.tcp_host, "a tcp_host")? {
                Some(host) => location.with_tcp_fallback(host, item.tcp_port),
                None => location,
            })
        };
        with(locations, |handle| {
            if count > RELAYKIT_MAX_LOCATIONS {
                return Err(error!(
                    InvalidInput,
                    "too many locations: the limit is {RELAYKIT_MAX_LOCATIONS}"
                ));
            }
            let items = array(items, count, count, "items")?.iter().map(read).collect::<Result<Vec<_>>>()?;
            handle.lock()?.add(items)
        })
    }
}

/// Adds a ListLocations answer of up to 1 MiB, or one page of it, as your backend sent or wrapped it.
/// Locations without a beacon are left out. So are faulty ones, which `relaykit_locations_skipped` describes.
/// It fails if all are faulty. Errors: INVALID_INPUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_add_json(
    locations: *mut relaykit_locations,
    json: *const u8,
    len: usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(locations, |handle| handle.lock()?.add_json(array(json, len, isize::MAX as usize, "json")?))
    }
}

/// Writes what is wrong with an entry that `relaykit_locations_add_json` could not use, as terminated text, cut to
/// fit. Count `index` up from 0 until it returns `RELAYKIT_NONE`. Errors: BUFFER_TOO_SMALL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_skipped(
    locations: *mut relaykit_locations,
    index: usize,
    out: *mut c_char,
    capacity: usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(locations, |handle| match handle.lock()?.skipped().get(index) {
            Some(fault) => {
                write_text(shorten(fault, capacity.saturating_sub(1)), out, capacity).map(|()| RELAYKIT_OK)
            }
            None => Ok(RELAYKIT_NONE),
        })
    }
}

/// Adds the built-in table of 32 GameLift locations. Measuring them contacts AWS. Errors: INVALID_INPUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_add_aws(locations: *mut relaykit_locations) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe { with(locations, |handle| handle.lock()?.add_aws()) }
}

/// Keeps only the named locations, such as those that have fleets. Each must be in the list. Errors: INVALID_INPUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_keep_only(
    locations: *mut relaykit_locations,
    names: *const *const c_char,
    count: usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(locations, |handle| {
            let names = array(names, count, RELAYKIT_MAX_LOCATIONS, "names")?.iter();
            handle.lock()?.keep_only(&names.map(|&name| text(name, "a name")).collect::<Result<Vec<_>>>()?)
        })
    }
}

/// Gives a listed location a host to time a TCP connect to, for networks that block its beacon.
/// Errors: INVALID_INPUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_set_tcp_fallback(
    locations: *mut relaykit_locations,
    name: *const c_char,
    host: *const c_char,
    port: u16,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(locations, |handle| {
            handle.lock()?.set_tcp_fallback(text(name, "name")?, text(host, "host")?, port)
        })
    }
}

/// How many locations the list holds, and so how many results a measurement gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn relaykit_locations_count(
    locations: *mut relaykit_locations,
    count: *mut usize,
) -> relaykit_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        with(locations, |handle| {
            Out::new(count, "count")?.set(handle.lock()?.names().len());
            Ok(())
        })
    }
}
