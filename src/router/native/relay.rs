//! What is known of one relay: whether it works now, and how well it has lately.

use std::collections::VecDeque;

use relaykit_wire::{ACK_DELAY_US, Acks, Cookie, Pong, Slot};

use crate::router::NEVER;
use crate::{Addr, Quality};

/// The egress's delay before it acknowledges, and a tick of its timers.
const ACK_WAIT_US: u64 = ACK_DELAY_US + 5_000;
/// So many unanswered packets are no bad luck, and need no probe to confirm them.
const CONVINCING: usize = 6;
const MAX_UNANSWERED: usize = 256;
const MAX_PROBES: usize = 16;
/// A probe that is not answered by then is lost.
const PROBE_LIFE_US: u64 = 3_000_000;
const SAMPLES: usize = 8;
/// Of the last 32 probes, so many may be lost by chance. Each further one counts as `LOSS_COST_US` of delay.
const FORGIVEN_LOSSES: u32 = 4;
const LOSS_COST_US: u64 = 20_000;
/// A relay is reported as down once it has ignored so many probes, over this long, while another worked.
const DOWN_AFTER: (u32, u64) = (3, 1_000_000);

#[derive(Clone)]
pub struct Relay {
    pub addr: Addr,
    pub slot: Slot,
    pub cookie: Cookie,
    /// The egress knows the way back by it, and nothing is overdue.
    pub works: bool,
    pub is_down: bool,
    pub wants_probe: bool,
    pub last_sent_us: u64,
    /// The packets sent to it since the last that was acknowledged by way of it, each with its time.
    unanswered: VecDeque<(u32, u64)>,
    /// When a probe was sent because the oldest of them was overdue.
    nudged_us: Option<u64>,
    probes: VecDeque<(u32, u64, Cookie)>,
    /// How many probes in a row it has ignored, and since when.
    ignored: (u32, u64),
    measure: Measure,
}

#[derive(Clone, Default)]
struct Measure {
    /// The latest round trips, as a ring.
    samples_us: [u32; SAMPLES],
    taken: usize,
    /// Order statistics, so that one spike moves neither.
    median_us: u64,
    upper_quartile_us: u64,
    jitter_us: u64,
    /// A bit for each of the latest probes, set if it was lost.
    lost: u32,
    judged: u32,
}

impl Measure {
    fn add_round_trip(&mut self, sample_us: u64) {
        self.samples_us[self.taken % SAMPLES] = sample_us.min(PROBE_LIFE_US) as u32;
        self.taken += 1;
        let mut sorted = self.samples_us.map(u64::from);
        let sorted = &mut sorted[..self.taken.min(SAMPLES)];
        sorted.sort_unstable();
        let last = sorted.len() - 1;
        (self.median_us, self.upper_quartile_us) = (sorted[last / 2], sorted[last * 3 / 4]);
        self.jitter_us =
            sorted.iter().map(|sample| sample.abs_diff(self.median_us)).sum::<u64>() / sorted.len() as u64;
    }

    fn judge(&mut self, is_lost: bool) {
        (self.lost, self.judged) = (self.lost << 1 | u32::from(is_lost), (self.judged + 1).min(u32::BITS));
    }
}

impl Relay {
    pub fn new(addr: Addr, slot: Slot) -> Self {
        Self {
            addr,
            slot,
            cookie: Cookie::default(),
            works: false,
            is_down: false,
            wants_probe: false,
            last_sent_us: 0,
            unanswered: VecDeque::new(),
            nudged_us: None,
            probes: VecDeque::new(),
            ignored: (0, 0),
            measure: Measure::default(),
        }
    }

    /// A clone has no spare room, and the packet calls must not allocate.
    pub fn reserve(&mut self) {
        self.unanswered.reserve(MAX_UNANSWERED - self.unanswered.len());
        self.probes.reserve(MAX_PROBES - self.probes.len());
    }

    /// Lower is better.
    pub fn cost_us(&self) -> u64 {
        let losses = self.measure.lost.count_ones().saturating_sub(FORGIVEN_LOSSES);
        self.measure.upper_quartile_us + u64::from(losses) * LOSS_COST_US
    }

    pub fn quality(&self) -> Option<Quality> {
        let Measure { taken, median_us, jitter_us, lost, judged, .. } = self.measure;
        let loss = lost.count_ones() as f32 / judged.max(1) as f32;
        (taken > 0).then_some(Quality { round_trip_us: median_us as u32, jitter_us: jitter_us as u32, loss })
    }

    pub fn sent(&mut self, now_us: u64, packet: u32) {
        self.last_sent_us = now_us;
        if self.works && self.unanswered.len() < MAX_UNANSWERED {
            self.unanswered.push_back((packet, now_us));
        }
    }

    /// While `adrift`, the fault is probably not this relay's, and nothing is held against it.
    pub fn probed(&mut self, now_us: u64, packet: u32, adrift: bool) {
        self.wants_probe = false;
        while let Some(&(_, sent_us, _)) = self.probes.front()
            && (now_us > sent_us + PROBE_LIFE_US || self.probes.len() == MAX_PROBES)
        {
            self.probes.pop_front();
            if !adrift {
                self.measure.judge(true);
            }
        }
        self.probes.push_back((packet, now_us, self.cookie));
        let (count, since_us) = self.ignored;
        self.is_down |= !adrift && count >= DOWN_AFTER.0 && now_us >= since_us + DOWN_AFTER.1;
        self.ignored = (count.saturating_add(1), if count == 0 { now_us } else { since_us });
    }

    /// Takes the acknowledgements in a packet that came by this relay.
    pub fn acknowledge(&mut self, acks: Acks) {
        let covered = self.unanswered.partition_point(|&(packet, _)| packet <= acks.latest);
        if let Some(last) = self.unanswered.range(..covered).rposition(|&(packet, _)| acks.contains(packet)) {
            self.unanswered.drain(..=last);
            self.nudged_us = None;
        }
    }

    pub fn answered(&mut self, now_us: u64, pong: Pong) {
        if let Some(index) = self.probes.iter().position(|probe| probe.0 == pong.probe) {
            let (_, sent_us, cookie) = self.probes[index];
            (0..=index).for_each(|at| self.measure.judge(at != index));
            self.probes.drain(..=index);
            self.measure.add_round_trip(now_us - sent_us);
            if cookie == pong.cookie {
                (self.works, self.is_down, self.ignored) = (true, false, (0, 0));
            }
        }
        self.offer(pong.cookie);
    }

    /// A new cookie means a new path, which the egress uses only once a probe has brought the cookie back.
    pub fn offer(&mut self, cookie: Cookie) {
        self.wants_probe |= cookie != self.cookie;
        self.cookie = cookie;
    }

    /// When the oldest unanswered packet calls for the next step.
    pub fn overdue_us(&self) -> u64 {
        let Some(&(_, sent_us)) = self.unanswered.front() else { return NEVER };
        let round_trip_us = self.measure.median_us + 3 * self.measure.jitter_us;
        match self.nudged_us {
            None => sent_us + round_trip_us + ACK_WAIT_US,
            Some(nudged_us) if self.unanswered.len() < CONVINCING => {
                nudged_us + round_trip_us + ACK_WAIT_US / 4
            }
            Some(_) => sent_us + round_trip_us + 2 * ACK_WAIT_US,
        }
    }

    /// First asks, since one lost packet means little, and then gives up on the relay.
    pub fn escalate(&mut self, now_us: u64) {
        match self.nudged_us {
            None => (self.nudged_us, self.wants_probe) = (Some(now_us), true),
            Some(_) => self.fail(),
        }
    }

    pub fn fail(&mut self) {
        (self.works, self.nudged_us) = (false, None);
        self.unanswered.clear();
    }

    /// Forgets the probes of a time when no relay answered.
    pub fn pardon(&mut self) {
        self.probes.clear();
        self.ignored = (0, 0);
    }
}
