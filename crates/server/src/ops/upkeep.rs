//! The thread that runs the timers, so that workers need none.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::{Process, Settings};
use crate::net::{Pacer, Pulse, Role, receive_drops};
use crate::tally::{Reason, Tally};

/// For smoothing, and for native sessions.
const TICK: Duration = Duration::from_micros(relaykit_proto::timers::TICK_US);
const LOAD_PERIOD: Duration = Duration::from_millis(100);
const SWEEP_PERIOD: Duration = Duration::from_millis(500);
/// A worker that is busy for more of its time than this is saturated.
const SATURATED: f64 = 0.95;

/// The nanoseconds that each worker has been busy for since the last look.
pub struct Load(Vec<Busy>);

#[derive(Default)]
#[repr(align(64))]
struct Busy(AtomicU64);

impl Load {
    pub fn new(workers: usize) -> Self {
        Self((0..workers).map(|_| Busy::default()).collect())
    }

    pub fn worked(&self, worker: usize, time: Duration) {
        self.0[worker].0.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    fn take_busiest(&self) -> Duration {
        Duration::from_nanos(self.0.iter().map(|busy| busy.0.swap(0, Relaxed)).max().unwrap_or(0))
    }
}

/// `sockets` are the workers' own, for the kernel's count of what they had no room for.
pub fn run(process: &Process, sockets: &[UdpSocket]) -> io::Result<()> {
    let mut pacer = process.role.egress().map(|_| Pacer::new(sockets)).transpose()?;
    let (mut measured, mut swept, mut overflowed) = (Duration::ZERO, Duration::ZERO, 0_u32);
    let (mut tally, mut heap) = (Tally::default(), Heap::default());
    let mut pulse = matches!(process.role, Role::Edge(_)).then(Pulse::new);
    loop {
        let (now, settings) = (process.clock.steady(), process.settings.load_full());
        let (config, egress) = (&settings.config, process.role.egress());
        if let Some(egress) = egress {
            egress.release(now, config, &mut tally);
            if let Some(pacer) = pacer.as_mut().filter(|_| egress.has_native_sessions()) {
                pacer.tick(egress, process.clock.now(), &settings, &mut tally);
            }
            if now >= measured + LOAD_PERIOD {
                let saturated = process.load.take_busiest() > (now - measured).mul_f64(SATURATED);
                process.metrics.shedding_level.set(egress.measure_load(now, config, saturated) as i64);
                measured = now;
            }
        }
        if let Some(pulse) = &mut pulse {
            watch_egresses(process, &settings, pulse);
        }
        if now >= swept + SWEEP_PERIOD {
            if let Some(egress) = egress {
                process.metrics.disconnected.set(egress.sweep(now, config, &mut tally) as i64);
                process.metrics.stored_bytes.set(egress.stored_bytes() as i64);
                heap.trim_after_a_crowd(egress.weight());
            }
            let total = sockets.iter().map(receive_drops).fold(0, u32::wrapping_add);
            tally.drops.0[Reason::ReceiveBuffer as usize] += u64::from(total.wrapping_sub(overflowed));
            (swept, overflowed) = (now, total);
        }
        process.metrics.absorb(&mut tally);
        let ticks =
            egress.is_some_and(|it| it.has_native_sessions() || config.player.smoothing_packets.0 > 0);
        let period = if ticks { TICK } else { LOAD_PERIOD };
        thread::sleep((now + period).saturating_sub(process.clock.steady()));
    }
}

fn watch_egresses(process: &Process, settings: &Settings, pulse: &mut Pulse) {
    let keys = settings.keys.as_ref().expect("an edge has keys");
    let (up, before) =
        (pulse.take(keys, process.clock.now(), &settings.egresses), process.egresses_up.load());
    if up != **before {
        for &id in before.keys().chain(up.keys()) {
            process.metrics.set_egress_up(id, up.get(&id).copied());
        }
        process.egresses_up.store(Arc::new(up));
    }
}

/// glibc keeps freed memory until it is asked to give it back.
#[derive(Default)]
struct Heap {
    peak_weight: usize,
}

impl Heap {
    fn trim_after_a_crowd(&mut self, weight: usize) {
        self.peak_weight = self.peak_weight.max(weight);
        if weight < self.peak_weight / 2 {
            self.peak_weight = weight;
            #[cfg(target_env = "gnu")]
            #[allow(unsafe_code)]
            // SAFETY: it has no preconditions.
            unsafe {
                libc::malloc_trim(0);
            }
        }
    }
}
