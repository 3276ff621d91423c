//! Every timer of the protocol, in microseconds. Those marked "spec" are stated in docs/native-protocol.md, and the
//! other end relies on them.

/// The time of a timer that is not running.
pub const NEVER: u64 = u64::MAX;

// Both ends.

/// A side that has heard nothing for this long counts as disconnected, and the grace period starts. Spec.
pub const DISCONNECT_US: u64 = 10_000_000;
/// A packet may be overtaken by one that was sent this much later, without being lost. Spec.
pub const REORDER_US: u64 = 20_000;
/// With no later game packet to judge by, a must-deliver message is lost this long after it was sent. Spec.
pub const MUST_DELIVER_LOSS_US: u64 = 300_000;
/// Any other message waits longer, since a failover may still ask for it. Spec.
pub const LOSS_US: u64 = 3_000_000;

// The server.

/// How often to look for sessions that are due.
pub const TICK_US: u64 = 5_000;
/// How long an acknowledgement waits for a game packet to carry it: one tick of a 30 Hz server. Spec.
pub const SERVER_ACK_DELAY_US: u64 = 35_000;
/// Shorter than any session, so that a recorded handshake can't open its session a second time. Spec.
pub const NONCE_LIFETIME_US: u64 = 5_000_000;
/// With no new acknowledgement for this long, packets are held, so that none overtakes the replay. Spec.
pub const STALL_US: u64 = 1_500_000;
/// Between two bursts of a replay: longer than a path's usual jitter, and shorter than a tick. Spec.
pub const REPLAY_INTERVAL_US: u64 = 4_000;
/// Each burst of a replay sends this much of the backlog, and one packet more.
pub const REPLAY_GAIN_US: u64 = 10_000;
/// Probes, acknowledgements and copies may come at 400 a second. Spec.
pub const CONTROL_INTERVAL_US: u64 = 2_500;
/// A second's worth of them may come at once.
pub const CONTROL_BURST_US: u64 = 1_000_000;
/// Between two cookies that are offered to unknown paths. Spec.
pub const UNKNOWN_PATH_INTERVAL_US: u64 = 50_000;

// The client's packets.

/// How long an acknowledgement waits for a game packet to carry it: one tick of a 20 Hz client. Spec.
pub const CLIENT_ACK_DELAY_US: u64 = 55_000;
/// An older input is not sent again, since it would do the game more harm than good. Spec.
pub const INPUT_LIFETIME_US: u64 = 1_000_000;
/// An input that waits for the handshake lasts longer, since it may be the game's only connection request.
pub const UNSENT_INPUT_LIFETIME_US: u64 = 10_000_000;
/// Younger inputs are sent again whatever the rate limit. Older ones could use up what new inputs need. Spec.
pub const RECENT_INPUT_US: u64 = 500_000;

// The client's choice of relay.

/// The longest that the server takes to acknowledge.
pub const ACK_WAIT_US: u64 = SERVER_ACK_DELAY_US + TICK_US;
/// Probes go to one relay after another: eight a second, and half that for a single relay.
pub const PROBE_INTERVAL_US: u64 = 125_000;
/// A probe that is not answered by then is lost.
pub const PROBE_TIMEOUT_US: u64 = 3_000_000;
/// However many relays share the probes, the one in use gets a packet this often. Spec.
pub const KEEPALIVE_US: u64 = 1_000_000;
/// While no relay works, the time between rounds of probes doubles from the first to the second.
pub const BACK_OFF_US: (u64, u64) = (200_000, 800_000);
/// A relay is reported as down once it has ignored probes for this long, while another worked.
pub const DOWN_AFTER_US: u64 = 1_000_000;
/// How long a relay must have been better, or have had copies, before the client relies on that.
pub const SETTLE_US: u64 = 1_000_000;
/// A poll this late means that the game stood still, and that answers may be waiting in its socket.
pub const HITCH_US: u64 = 30_000;
/// The time that the game then gets to read them.
pub const HITCH_GRACE_US: u64 = 5_000;
