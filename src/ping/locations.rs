//! The places to measure, checked.

use std::net::{IpAddr, SocketAddr};

use super::{aws, json};
use crate::Addr;
use crate::details::document;
use crate::error::{Result, error, quoted};

/// The most locations in one measurement.
pub const MAX_LOCATIONS: usize = 512;
/// In bytes, as in GameLift's API.
pub(crate) const MAX_NAME_LEN: usize = 64;
const MAX_HOST_LEN: usize = 254;

/// A host name or an IP address, and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim().to_ascii_lowercase(), port }
    }

    /// The address, if the host needs no lookup.
    pub fn literal(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok()
    }

    fn check(&self, location: &str) -> Result<()> {
        let is_name = (1..=MAX_HOST_LEN).contains(&self.host.len())
            && self.host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        let fault = match self.literal() {
            _ if self.port == 0 => "needs a port from 1 to 65535",
            Some(ip) if !Addr::from(SocketAddr::new(ip, self.port)).is_unicast() => {
                "is not one host's address"
            }
            None if !is_name => "is not a host name or an IP address (leave out any scheme and port)",
            _ => return Ok(()),
        };
        Err(error!(InvalidInput, "location {}: {} {fault}", quoted(location), quoted(&self.host)))
    }
}

/// A place where a game can run, and its UDP ping beacon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub(super) name: String,
    pub(super) beacon: Endpoint,
    pub(super) fallback: Option<Endpoint>,
}

impl Location {
    /// `name` has 1 to 64 bytes, and `host` is a host name or an IP address. [`Locations::add`] checks them.
    pub fn new(name: impl AsRef<str>, host: impl AsRef<str>, port: u16) -> Self {
        Self { name: name.as_ref().trim().into(), beacon: Endpoint::new(host.as_ref(), port), fallback: None }
    }

    /// Times a TCP connect to this host if the beacon stays silent.
    pub fn with_tcp_fallback(self, host: &str, port: u16) -> Self {
        Self { fallback: Some(Endpoint::new(host, port)), ..self }
    }

    fn check(&self) -> Result<()> {
        let is_garbled = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
        if !(1..=MAX_NAME_LEN).contains(&self.name.len()) || self.name.contains(is_garbled) {
            return Err(error!(
                InvalidInput,
                "{} is not a location's name: it needs 1 to {MAX_NAME_LEN} bytes of printable UTF-8",
                quoted(&self.name)
            ));
        }
        self.beacon.check(&self.name)?;
        self.fallback.iter().try_for_each(|fallback| fallback.check(&self.name))
    }
}

/// Up to 512 locations, each with a name of its own. A failed call changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locations {
    pub(super) list: Vec<Location>,
    skipped: Vec<String>,
}

impl Locations {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds locations. One that repeats exactly counts once.
    pub fn add(&mut self, locations: impl IntoIterator<Item = Location>) -> Result<()> {
        let before = self.list.len();
        (locations.into_iter().try_for_each(|location| self.push(location)))
            .inspect_err(|_| self.list.truncate(before))
    }

    /// Adds a `ListLocations` answer, or one page of it, as a backend, an SDK or a shell wrote or wrapped it.
    /// Locations without a beacon are left out. So are those that can't be used, which are then
    /// [`skipped`](Self::skipped). It is an error if that leaves none.
    pub fn add_json(&mut self, json: &[u8]) -> Result<()> {
        let (mut usable, mut faults) = (Vec::new(), Vec::new());
        for entry in json::read(&document::parse(json)?)? {
            match entry.and_then(|location| location.check().map(|()| location)) {
                Ok(location) => usable.push(location),
                Err(fault) => faults.push(fault),
            }
        }
        if usable.is_empty() && !faults.is_empty() {
            return Err(faults.swap_remove(0));
        }
        self.add(usable)?;
        let room = MAX_LOCATIONS - self.skipped.len();
        self.skipped.extend(faults.iter().take(room).map(ToString::to_string));
        Ok(())
    }

    /// What is wrong with each entry that [`add_json`](Self::add_json) could not use, up to 512.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// Adds the built-in table of 32 GameLift locations. Measuring them contacts AWS.
    pub fn add_aws(&mut self) -> Result<()> {
        self.add(aws::locations())
    }

    /// Keeps only these, such as the locations that have fleets. Each must be in the list.
    pub fn keep_only(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        names.iter().try_for_each(|name| self.find(name.as_ref()).map(drop))?;
        self.list.retain(|location| names.iter().any(|name| name.as_ref() == location.name));
        Ok(())
    }

    /// Gives a listed location a host to time a TCP connect to, should its beacon stay silent.
    pub fn set_tcp_fallback(&mut self, name: &str, host: &str, port: u16) -> Result<()> {
        let fallback = Endpoint::new(host, port);
        fallback.check(name)?;
        self.find(name)?.fallback = Some(fallback);
        Ok(())
    }

    /// The names, in the order added.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.list.iter().map(|location| location.name.as_str())
    }

    fn find(&mut self, name: &str) -> Result<&mut Location> {
        (self.list.iter_mut().find(|location| location.name == name))
            .ok_or_else(|| error!(InvalidInput, "the list has no location {} with a beacon", quoted(name)))
    }

    fn push(&mut self, location: Location) -> Result<()> {
        location.check()?;
        match self.list.iter().find(|listed| listed.name == location.name) {
            Some(listed) if *listed == location => {}
            Some(_) => {
                let name = quoted(&location.name);
                return Err(error!(
                    InvalidInput,
                    "location {name} is listed twice, with different endpoints"
                ));
            }
            None if self.list.len() == MAX_LOCATIONS => {
                return Err(error!(InvalidInput, "too many locations: the limit is {MAX_LOCATIONS}"));
            }
            None => self.list.push(location),
        }
        Ok(())
    }
}
