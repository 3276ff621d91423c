//! A native session after a reset. It delivers what it had accepted, says goodbye, and gives the game nothing.

use relaykit_proto::client::Outgoing;
use relaykit_proto::recovery::NoRoom;
use relaykit_proto::wire::Prefix;

use super::Native;
use super::connections::Connections;
use crate::details::Token;
use crate::error::Result;
use crate::router::context::Context;
use crate::router::frame;
use crate::{Addr, Route};

pub struct Leaving {
    connections: Connections,
    token: Token,
}

impl Leaving {
    /// For a session that has been closed. `None` if it has nothing left to say.
    pub fn of(Native { mut connections, .. }: Native, cx: &Context) -> Option<Self> {
        connections.all.retain(|it| it.client.is_leaving() && it.client.has_last_words());
        connections.clients().for_each(|client| client.resume(cx.now_us));
        (!connections.all.is_empty()).then(|| Self { connections, token: cx.game.token.clone() })
    }

    pub fn is_over(&self) -> bool {
        !self.connections.all.iter().any(|it| it.client.is_leaving())
    }

    pub fn transmit_at_us(&self) -> u64 {
        let leaving = self.connections.all.iter().filter(|it| it.client.is_leaving());
        leaving.map(|it| it.client.transmit_at_us()).min().unwrap_or(0)
    }

    pub fn poll_transmit(&mut self, cx: &mut Context, datagram: &mut [u8]) -> Result<Option<Route>> {
        self.connections.notice_fork(cx.now_us);
        let (room, start) = (datagram.len(), self.token.len());
        for client in self.connections.clients() {
            let own = client.poll_transmit(cx.now_us, usize::MAX, &mut datagram[start.min(room)..]);
            cx.game.stats.packets_given_up += client.take_counts().given_up;
            let own = own.map_err(|NoRoom(len)| frame::too_small("buffer", room, start + len))?;
            if let Some(Outgoing { len, by, copy_by }) = own {
                datagram[..start].copy_from_slice(&self.token);
                let to = [by, copy_by.unwrap_or(by)].map(|relay| client.relays()[relay].addr);
                return Ok(Some(Route { length: start + len, count: 1 + copy_by.iter().len(), to }));
            }
        }
        Ok(None)
    }

    pub fn takes(&mut self, now_us: u64, from: &Addr, datagram: &mut [u8]) -> bool {
        let index = Prefix::of(datagram).and_then(|it| self.connections.on_channel(it.channel)).unwrap_or(0);
        let client = &mut self.connections.all[index].client;
        let relay = client.relays().iter().position(|relay| relay.addr == *from);
        relay.inspect(|_| _ = client.receive(now_us, relay, datagram)).is_some()
    }

    /// Returns how many of the game's packets that drops.
    pub fn give_up(mut self, now_us: u64) -> u64 {
        self.connections.clients().for_each(|client| client.bar(now_us));
        self.connections.clients().map(|client| client.take_counts().given_up).sum()
    }
}
