//! Framed datagrams that wait for `poll_transmit`, in a fixed amount of room.

use std::collections::VecDeque;

use super::frame::too_small;
use super::packet::Route;
use crate::error::Result;

/// A plain match's first packets wait for a tick, or for 10 s at most. An edge would pass no more of them at once.
const MAX_BYTES: usize = 128 << 10;
const MAX_DATAGRAMS: usize = 512;

#[derive(Default)]
pub(super) struct Backlog {
    routes: VecDeque<Route>,
    bytes: VecDeque<u8>,
}

impl Backlog {
    pub fn with_room() -> Self {
        Self { routes: VecDeque::with_capacity(MAX_DATAGRAMS), bytes: VecDeque::with_capacity(MAX_BYTES) }
    }

    pub fn len(&self) -> usize {
        self.routes.len()
    }

    pub fn has_room(&self, length: usize) -> bool {
        self.routes.len() < MAX_DATAGRAMS && self.bytes.len() + length <= MAX_BYTES
    }

    pub fn push(&mut self, route: Route, token: &[u8], payload: &mut dyn Iterator<Item = &[u8]>) {
        self.routes.push_back(route);
        self.bytes.extend(token);
        payload.for_each(|part| self.bytes.extend(part));
    }

    pub fn pop(&mut self, datagram: &mut [u8]) -> Result<Option<Route>> {
        let Some(&Route { length, .. }) = self.routes.front() else { return Ok(None) };
        if length > datagram.len() {
            return Err(too_small("buffer", datagram.len(), length));
        }
        datagram.iter_mut().zip(self.bytes.drain(..length)).for_each(|(place, byte)| *place = byte);
        Ok(self.routes.pop_front())
    }
}
