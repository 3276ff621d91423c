namespace Relaykit
{
    /// <summary>How far your packets get. relaykit.h explains each RELAYKIT_STATE_*.</summary>
    public enum ConnectionState
    {
        NoDetails = (int)Native.RELAYKIT_STATE_NO_DETAILS,
        Connecting = (int)Native.RELAYKIT_STATE_CONNECTING,
        Connected = (int)Native.RELAYKIT_STATE_CONNECTED,
        Reconnecting = (int)Native.RELAYKIT_STATE_RECONNECTING,
        Closed = (int)Native.RELAYKIT_STATE_CLOSED,
    }

    /// <summary>What is wrong. docs/troubleshooting.md goes from each to its remedy.</summary>
    public enum StateReason
    {
        None = (int)Native.RELAYKIT_REASON_NONE,
        TimedOut = (int)Native.RELAYKIT_CLOSE_TIMED_OUT,
        GatewayRestarted = (int)Native.RELAYKIT_CLOSE_GATEWAY_RESTARTED,
        Resynchronise = (int)Native.RELAYKIT_CLOSE_RESYNCHRONISE,
        Replaced = (int)Native.RELAYKIT_CLOSE_REPLACED,
        ServerChanged = (int)Native.RELAYKIT_CLOSE_SERVER_CHANGED,
        Unencrypted = (int)Native.RELAYKIT_CLOSE_UNENCRYPTED,
        Kicked = (int)Native.RELAYKIT_CLOSE_KICKED,
        NeverAnswered = (int)Native.RELAYKIT_REASON_NEVER_ANSWERED,
        NoLongerAnswered = (int)Native.RELAYKIT_REASON_NO_LONGER_ANSWERED,
        DetailsTooOld = (int)Native.RELAYKIT_REASON_DETAILS_TOO_OLD,
        OverRateLimit = (int)Native.RELAYKIT_REASON_OVER_RATE_LIMIT,
        TooLarge = (int)Native.RELAYKIT_REASON_TOO_LARGE,
        TokenExpired = (int)Native.RELAYKIT_REASON_TOKEN_EXPIRED,
        GatewayFull = (int)Native.RELAYKIT_REASON_GATEWAY_FULL,
        GatewayDraining = (int)Native.RELAYKIT_REASON_GATEWAY_DRAINING,
        ServerForbidden = (int)Native.RELAYKIT_REASON_SERVER_FORBIDDEN,
        ServerUnreachable = (int)Native.RELAYKIT_REASON_SERVER_UNREACHABLE,
        ServerSilent = (int)Native.RELAYKIT_REASON_SERVER_SILENT,
        OtherVersion = (int)Native.RELAYKIT_REASON_OTHER_VERSION,
        PathIdle = (int)Native.RELAYKIT_REASON_PATH_IDLE,
        SeatEnded = (int)Native.RELAYKIT_REASON_SEAT_ENDED,
    }

    /// <summary>All that a connection screen and a network overlay need.</summary>
    public struct ConnectionStatus
    {
        internal relaykit_connection_status Raw;

        public ConnectionState State => (ConnectionState)Raw.state;
        public StateReason Reason => (StateReason)Raw.reason;
        /// <summary>The relay in use, or the default value.</summary>
        public Address Relay => new Address(Raw.relay);
        /// <summary>The largest packet that you can send now and expect to arrive.</summary>
        public int MaxPayload => (int)Raw.max_payload;
        /// <summary>A native session has measured the next three, which are 0 until then.</summary>
        public bool IsMeasured => Raw.measured != 0;
        public uint RoundTripMicroseconds => Raw.round_trip_us;
        public uint JitterMicroseconds => Raw.jitter_us;
        /// <summary>From 0 to 1.</summary>
        public float Loss => Raw.loss;
    }
}
