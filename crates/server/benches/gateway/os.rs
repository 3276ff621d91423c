//! The system calls that std lacks: batches of datagrams, pinning, and another process's CPU time.
#![allow(unsafe_code)]

use std::io::{self, IoSlice};
use std::mem::zeroed;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::AsRawFd;
use std::time::Duration;

use nix::sys::socket::{ControlMessage, MsgFlags, SockaddrIn, sendmsg};
use socket2::{Domain, Socket, Type};

pub const BATCH: usize = 64;
const LONGEST: usize = 1_300;
/// What every socket in the benchmark asks for, nginx's and the gateway's listeners too.
pub const SOCKET_BUFFER: usize = 4 << 20;

/// One control message with its value.
#[repr(C)]
struct Control<T> {
    header: libc::cmsghdr,
    value: T,
}

struct Slot<T> {
    bytes: [u8; LONGEST],
    peer: libc::sockaddr_in,
    vector: libc::iovec,
    control: Control<T>,
}

impl<T> Slot<T> {
    /// The result points into the slot.
    fn header(&mut self, length: usize) -> libc::mmsghdr {
        self.vector = libc::iovec { iov_base: self.bytes.as_mut_ptr().cast(), iov_len: length };
        // SAFETY: all zeroes are a valid mmsghdr.
        let mut header: libc::mmsghdr = unsafe { zeroed() };
        header.msg_hdr.msg_name = (&raw mut self.peer).cast();
        header.msg_hdr.msg_namelen = size_of_val(&self.peer) as _;
        header.msg_hdr.msg_iov = &raw mut self.vector;
        header.msg_hdr.msg_iovlen = 1;
        header.msg_hdr.msg_control = (&raw mut self.control).cast();
        header.msg_hdr.msg_controllen = size_of_val(&self.control) as _;
        header
    }
}

/// A UDP socket that is tied to the loopback device and speaks for every address in 127.0.0.0/8.
pub struct Loopback {
    socket: Socket,
    outgoing: Box<[Slot<libc::in_pktinfo>; BATCH]>,
    queued: Vec<usize>,
    incoming: Box<[Slot<libc::timespec>; BATCH]>,
}

impl Loopback {
    pub fn new() -> io::Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        socket.bind_device(Some(b"lo"))?;
        socket.bind(&SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0).into())?;
        socket.set_recv_buffer_size(SOCKET_BUFFER)?;
        set_option(&socket, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, 1)?;
        // A datagram that may not be fragmented needs no IP id, which is dear to draw.
        set_option(&socket, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, libc::IP_PMTUDISC_DO)?;
        // SAFETY: slots hold only integers and raw pointers.
        let (outgoing, incoming) = unsafe { (Box::new(zeroed()), Box::new(zeroed())) };
        Ok(Self { socket, outgoing, queued: Vec::new(), incoming })
    }

    pub fn address(&self) -> SocketAddrV4 {
        let port = self.socket.local_addr().unwrap().as_socket().unwrap().port();
        SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)
    }

    /// How many datagrams the kernel had no room for here.
    pub fn overflowed(&self) -> u64 {
        let (table, local) = (
            std::fs::read_to_string("/proc/net/udp").unwrap(),
            format!(": 00000000:{:04X} ", self.address().port()),
        );
        let row = table.lines().find(|row| row.contains(&local));
        row.and_then(|row| row.split_whitespace().last()?.parse().ok()).expect("the socket's row")
    }

    /// Queues the two parts as one datagram, and sends the batch once it is full.
    pub fn send(&mut self, from: Ipv4Addr, to: SocketAddrV4, [head, tail]: [&[u8]; 2]) {
        assert!(from.is_loopback() && to.ip().is_loopback());
        let slot = &mut self.outgoing[self.queued.len()];
        slot.bytes[..head.len()].copy_from_slice(head);
        slot.bytes[head.len()..][..tail.len()].copy_from_slice(tail);
        slot.peer.sin_family = libc::AF_INET as _;
        slot.peer.sin_port = to.port().to_be();
        slot.peer.sin_addr.s_addr = to.ip().to_bits().to_be();
        slot.control.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<libc::in_pktinfo>()) as _;
        slot.control.header.cmsg_level = libc::IPPROTO_IP;
        slot.control.header.cmsg_type = libc::IP_PKTINFO;
        slot.control.value.ipi_spec_dst.s_addr = from.to_bits().to_be();
        self.queued.push(head.len() + tail.len());
        if self.queued.len() == BATCH {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let slots = self.outgoing.iter_mut().zip(self.queued.drain(..));
        let mut headers: Vec<_> = slots.map(|(slot, length)| slot.header(length)).collect();
        let mut rest = &mut headers[..];
        while !rest.is_empty() {
            // SAFETY: the headers point into slots that outlive the call.
            let sent =
                unsafe { libc::sendmmsg(self.socket.as_raw_fd(), rest.as_mut_ptr(), rest.len() as _, 0) };
            rest = &mut rest[check(sent).expect("sendmmsg")..];
        }
    }

    /// The kernel cuts `bytes` into datagrams of this `size`.
    pub fn send_segments(&self, from: Ipv4Addr, to: SocketAddrV4, bytes: &[u8], size: usize) {
        assert!(from.is_loopback() && to.ip().is_loopback());
        let [ipi_spec_dst, ipi_addr] = [from.to_bits().to_be(), 0].map(|s_addr| libc::in_addr { s_addr });
        let info = libc::in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr };
        let (parts, size) = ([IoSlice::new(bytes)], size as u16);
        let control = [ControlMessage::Ipv4PacketInfo(&info), ControlMessage::UdpGsoSegments(&size)];
        sendmsg(self.socket.as_raw_fd(), &parts, &control, MsgFlags::empty(), Some(&SockaddrIn::from(to)))
            .expect("sendmsg");
    }

    /// Hands over all that waits: the bytes, the sender, and the Unix time at which the kernel queued them.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8], SocketAddrV4, Duration)) {
        loop {
            let mut headers = self.incoming.each_mut().map(|slot| slot.header(slot.bytes.len()));
            // SAFETY: the headers point into slots that outlive the call, with their true sizes.
            let count = match check(unsafe {
                let (fd, no_timeout) = (self.socket.as_raw_fd(), std::ptr::null_mut());
                libc::recvmmsg(fd, headers.as_mut_ptr(), BATCH as _, libc::MSG_DONTWAIT as _, no_timeout)
            }) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                result => result.expect("recvmmsg"),
            };
            for (slot, header) in self.incoming.iter().zip(&headers[..count]) {
                let ip = Ipv4Addr::from_bits(u32::from_be(slot.peer.sin_addr.s_addr));
                let from = SocketAddrV4::new(ip, u16::from_be(slot.peer.sin_port));
                take(&slot.bytes[..header.msg_len as usize], from, duration(slot.control.value));
            }
            if count < BATCH {
                return;
            }
        }
    }
}

fn set_option(
    socket: &Socket,
    level: libc::c_int,
    name: libc::c_int,
    value: libc::c_int,
) -> io::Result<usize> {
    let (value, size) = ((&raw const value).cast(), size_of_val(&value) as _);
    // SAFETY: `value` points at an int of that size.
    check(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, size) })
}

/// User and system time, over all threads.
pub fn cpu_time(pid: u32) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both calls write only to the variable that they are given.
    let failed = unsafe {
        libc::clock_getcpuclockid(pid as _, &mut clock) != 0 || libc::clock_gettime(clock, &mut time) != 0
    };
    assert!(!failed, "process {pid} has ended");
    duration(time)
}

/// How long the machine's cores have been idle together, and how many there are.
pub fn idle_time() -> (Duration, usize) {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    let centiseconds: u64 = stat.split_whitespace().nth(4).unwrap().parse().unwrap();
    (Duration::from_millis(10 * centiseconds), stat.matches("\ncpu").count())
}

/// The cores that this thread may run on.
pub fn cores() -> Vec<usize> {
    // SAFETY: all zeroes are an empty set, its size is given, and every index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = zeroed();
        check(libc::sched_getaffinity(0, size_of_val(&set), &mut set)).expect("sched_getaffinity");
        (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &set)).collect()
    }
}

/// Keeps this thread, and what it starts from now on, to these cores.
pub fn pin(cores: &[usize]) {
    // SAFETY: all zeroes are an empty set, its size is given, and CPU_SET checks its index.
    unsafe {
        let mut set: libc::cpu_set_t = zeroed();
        cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
        check(libc::sched_setaffinity(0, size_of_val(&set), &set)).expect("sched_setaffinity");
    }
}

fn duration(time: libc::timespec) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn check(result: libc::c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
