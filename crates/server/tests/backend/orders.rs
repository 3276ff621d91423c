//! The stories about bans and ended seats. queue.rs tells them on every store.

use std::time::Duration;

use relaykit_backend::queue::{Ban, Closed, Cursor, Kept, ORDERS_PER_PAGE, Order, Seat, SeatEnded, Standing};

use crate::queue::Lobby;

impl Lobby {
    /// All that follow the cursor, from another backend than took the last step.
    pub async fn orders(&mut self, cursor: &mut Cursor) -> Vec<Order> {
        let mut orders = Vec::new();
        loop {
            self.backends.rotate_left(1);
            let page = self.backends[0].orders(self.now, &self.rules, *cursor).await.unwrap();
            assert!(page.orders.len() as u64 <= ORDERS_PER_PAGE);
            *cursor = page.cursor;
            orders.extend(page.orders);
            if !page.more {
                return orders;
            }
        }
    }

    pub async fn ban(&self, player: &str, seconds: u64) -> Ban {
        let length = Duration::from_secs(seconds);
        self.backends[0].ban(self.now, &self.rules, player, length).await.unwrap().unwrap()
    }

    async fn lift(&self, player: &str) -> bool {
        self.backends[0].lift(self.now, &self.rules, player).await.unwrap()
    }

    /// The order for a seat that is lost now.
    pub fn ended(&self, player: &str, seat: Seat) -> Order {
        let (player, ended_ms) = (player.to_owned(), self.now.as_millis() as u64);
        let until_ms = ended_ms + self.rules.token_ms;
        Order::SeatEnded(SeatEnded { player, seat: seat.id, session: seat.session, ended_ms, until_ms })
    }
}

pub async fn every_lost_seat_is_an_order(mut lobby: Lobby) {
    let cursor = &mut Cursor::default();
    let seat = lobby.seat("leaves", &[]).await;
    assert_eq!(lobby.orders(cursor).await, []);
    lobby.leave("leaves").await;
    assert_eq!(lobby.orders(cursor).await, [lobby.ended("leaves", seat)]);

    let seat = lobby.seat("finishes", &[]).await;
    lobby.report("a", None, Some("1")).await;
    assert_eq!(lobby.orders(cursor).await, [lobby.ended("finishes", seat)]);

    let seat = lobby.seat("cheats", &[]).await;
    let ban = lobby.ban("cheats", 1).await;
    assert_eq!(lobby.orders(cursor).await, [Order::Ban(ban), lobby.ended("cheats", seat)]);

    let seat = lobby.seat("stranded", &[]).await;
    lobby.close(&[("a", Closed::Down)]).await;
    let second = lobby.seat("stranded", &[]).await;
    assert_eq!(lobby.orders(cursor).await, [lobby.ended("stranded", seat)]);

    lobby.pass(10_000).await;
    assert_eq!(lobby.orders(cursor).await, [lobby.ended("stranded", second.clone())]);
    assert!(!lobby.keep("stranded", &second).await, "an expired seat stays ended");

    // Each is kept while its tokens can be valid, even if new tokens are shorter.
    assert_eq!(lobby.orders(&mut Cursor::default()).await.len(), 5);
    lobby.seat("late", &[]).await;
    lobby.rules.token_ms = 1000;
    lobby.leave("late").await;
    lobby.pass(14_900).await;
    assert_eq!(lobby.orders(&mut Cursor::default()).await.len(), 2);
    lobby.pass(100).await;
    assert_eq!(lobby.orders(&mut Cursor::default()).await, []);
}

pub async fn a_ban_holds_and_the_longer_stands(mut lobby: Lobby) {
    let (seat, cursor) = (lobby.seat("seated", &[]).await, &mut Cursor::default());
    lobby.position("waiting").await;
    lobby.position("honest").await;
    lobby.ban("waiting", 1).await;
    let long = lobby.ban("seated", 20).await;
    assert_eq!(
        (lobby.poll("seated").await, lobby.poll("waiting").await),
        (Standing::Banned, Standing::Banned)
    );
    let kept = lobby.backends[0].keep(lobby.now, &lobby.rules, "seated", &seat, lobby.now).await;
    assert_eq!(kept.unwrap(), Kept::Banned);
    lobby.seat("honest", &[]).await;
    assert_eq!(lobby.orders(cursor).await.len(), 3, "a place is no seat");

    assert_eq!(lobby.ban("seated", 5).await, long);
    assert_eq!(lobby.orders(cursor).await, []);
    assert!(lobby.lift("seated").await && !lobby.lift("seated").await && !lobby.lift("honest").await);
    let lifted = Ban { until_ms: 0, decided_ms: long.decided_ms + 1, ..long.clone() };
    assert_eq!(lobby.orders(cursor).await, [Order::Ban(lifted)]);
    assert_eq!(lobby.position("seated").await, 1);

    // An egress that missed the lifting still holds the long ban, so what replaces it is kept as long.
    let short = lobby.ban("seated", 1).await;
    lobby.backends[0].restore_bans(lobby.now, &lobby.rules, &[long]).await.unwrap();
    lobby.leave("honest").await;
    lobby.pass(19_900).await;
    assert_eq!(lobby.orders(&mut Cursor::default()).await, [Order::Ban(short)]);
    lobby.seat("seated", &[]).await;
    lobby.pass(100).await;
    assert_eq!(lobby.backends[0].bans(lobby.now, &lobby.rules, *cursor).await.unwrap().bans, 0);
}

pub async fn orders_come_in_pages(mut lobby: Lobby) {
    let mut expected = Vec::new();
    for index in 0..300 {
        let player = format!("{index} \0\"é");
        let seat = lobby.seat(&player, &[]).await;
        lobby.leave(&player).await;
        expected.extend([lobby.ended(&player, seat), Order::Ban(lobby.ban(&player, 9).await)]);
    }
    assert_eq!(lobby.orders(&mut Cursor::default()).await, expected);
}
