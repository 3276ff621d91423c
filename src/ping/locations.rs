//! The list of places to measure.

use super::location::{Endpoint, Location};
use super::{aws, json};
use crate::details::document;
use crate::error::{Result, error, quoted};

/// The most locations in one measurement.
pub const MAX_LOCATIONS: usize = 512;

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
