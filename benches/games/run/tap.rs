//! Watches a game's packets at each end of its path.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Passes one client's packets on to one address, and the answers back.
pub struct Tap {
    pub address: SocketAddr,
    ends: Arc<AtomicBool>,
    /// Up and down. Each gives a hash of every packet, in order.
    threads: [JoinHandle<Vec<u64>>; 2],
}

fn bind() -> Arc<UdpSocket> {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket2::SockRef::from(&socket).set_recv_buffer_size(4 << 20).unwrap();
    socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
    socket.into()
}

impl Tap {
    pub fn before(target: SocketAddr) -> Self {
        let (near, far, ends) = (bind(), bind(), Arc::new(AtomicBool::new(false)));
        let (client, server) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::from(target)));
        let ways = [((&near, &client), (&far, &server)), ((&far, &server), (&near, &client))];
        let threads = ways.map(|((input, sender), (output, receiver))| {
            let (input, sender, output, receiver) =
                (input.clone(), sender.clone(), output.clone(), receiver.clone());
            let ends = ends.clone();
            thread::spawn(move || {
                let (mut seen, mut buffer) = (Vec::new(), [0; 1 << 16]);
                while !ends.load(Relaxed) {
                    let Ok((len, from)) = input.recv_from(&mut buffer) else { continue };
                    sender.get_or_init(|| from);
                    let mut hasher = DefaultHasher::new();
                    buffer[..len].hash(&mut hasher);
                    seen.push(hasher.finish());
                    output.send_to(&buffer[..len], receiver.wait()).unwrap();
                }
                seen
            })
        });
        Self { address: near.local_addr().unwrap(), ends, threads }
    }

    fn finish(self) -> [Vec<u64>; 2] {
        self.ends.store(true, Relaxed);
        self.threads.map(|thread| thread.join().unwrap())
    }
}

/// The game's packets in both directions.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub sent: usize,
    pub overtaken: usize,
    pub dropped: usize,
}

impl Count {
    pub fn between(at_client: Tap, at_server: Tap) -> Self {
        let ([inputs_sent, replies_arrived], [inputs_arrived, replies_sent]) =
            (at_client.finish(), at_server.finish());
        let mut count = Self::default();
        count.add(&inputs_sent, &inputs_arrived);
        count.add(&replies_sent, &replies_arrived);
        count
    }

    fn add(&mut self, sent: &[u64], arrived: &[u64]) {
        let mut waiting: HashMap<u64, BTreeSet<usize>> = HashMap::new();
        for (number, &hash) in sent.iter().enumerate() {
            waiting.entry(hash).or_default().insert(number);
        }
        let mut newest = 0;
        for hash in arrived {
            // A game may send the same bytes twice. They count as in order if they can be.
            let Some(numbers) = waiting.get_mut(hash) else { continue };
            let Some(&number) = numbers.range(newest..).next().or(numbers.last()) else { continue };
            numbers.remove(&number);
            self.overtaken += usize::from(number < newest);
            newest = newest.max(number);
        }
        self.sent += sent.len();
        self.dropped += waiting.values().map(BTreeSet::len).sum::<usize>();
    }
}
