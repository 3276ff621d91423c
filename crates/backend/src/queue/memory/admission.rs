//! From the head of the line to a seat, and back if its server is of no use.

use super::*;

impl Memory {
    /// Seats players from the head of the line. True if it stopped at `limit`.
    pub(super) fn admit(&mut self, rules: &Rules, prefix: &str, limit: u64) -> bool {
        for _ in 0..limit {
            let has_room = self.has_live_room(rules) || !(rules.skip_silent || self.spare.is_empty());
            if self.state.credit < ADMISSION || self.state.clock < self.state.paused_until || !has_room {
                return false;
            }
            let Some((number, id)) = self.line.pop_first() else { return false };
            let late = self.players[&id].due + GRACE_MS;
            if late < self.state.clock {
                continue;
            }
            self.deadlines.set(&id, late);
            let seat = format!("{}-{number}", self.now());
            let match_id = match rules.on_demand {
                Some(on_demand) => self.gather(on_demand, format!("{prefix}-{seat}")),
                None => self.nearest(&self.players[&id].latencies),
            };
            self.change(&match_id, |game| _ = game.members.insert(id.clone()));
            let player = self.players.get_mut(&id).expect("it was just seen");
            (player.seat, player.stage) = (Some((seat, match_id)), Stage::Called);
            self.waiting -= 1;
            self.state.credit -= ADMISSION;
        }
        true
    }

    fn has_live_room(&self, rules: &Rules) -> bool {
        rules.on_demand.is_some() || !self.open.is_empty()
    }

    /// Puts a player whose server is of no use back in line, at the place that the player had.
    pub(super) fn unseat_if_stranded(&mut self, rules: &Rules, id: &str) {
        let Some(player @ Player { seat: Some((_, match_id)), .. }) = self.players.get(id) else { return };
        let game = &self.matches[match_id];
        let is_closed =
            game.closed.is_some_and(|closed| closed >= Closed::Down || player.stage != Stage::Playing);
        // If no server is heard, it may be the reports that are broken.
        let has_better = self.has_live_room(rules) && (!self.loads.is_empty() || rules.on_demand.is_none());
        if !(is_closed || game.silent && (rules.skip_silent || has_better)) {
            return;
        }
        let (mut number, latencies) = (player.number, player.latencies.clone());
        self.leave(rules, id);
        // A seat that was restored has no number.
        if number == 0 {
            self.state.counter += 1;
            number = self.state.counter;
        }
        self.waiting += 1;
        self.players.insert(id, Player { number, latencies, ..Player::default() });
    }

    fn nearest(&self, latencies: &[(String, u32)]) -> String {
        let open = if self.open.is_empty() { &self.spare } else { &self.open };
        let measured = latencies.iter().find_map(|(location, _)| {
            let first = open.range((location.clone(), Reverse(usize::MAX), String::new())..).next();
            first.filter(|(found, ..)| found == location)
        });
        measured.or(open.first()).expect("a server has room").2.clone()
    }
}
