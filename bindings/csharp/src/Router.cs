using System;
using System.Text;
using static System.Runtime.InteropServices.MemoryMarshal;
using static Relaykit.Library;
using static Relaykit.Native;

namespace Relaykit
{
    /// <summary>Steers one player's packets through relays. It does no I/O of its own.</summary>
    public sealed unsafe class Router : NativeObject
    {
        public Router(RouterConfig config = null)
        {
            var raw = (config ?? new RouterConfig()).ToRaw();
            IntPtr made;
            Check(relaykit_router_new(&raw, &made));
            Own(made);
        }

        /// <summary>Takes your backend's answer. The player may be null when it holds only one.</summary>
        public void UpdateJson(string json, string playerId = null)
        {
            byte[] utf8 = Encoding.UTF8.GetBytes(json);
            fixed (byte* bytes = utf8, player = Text.Terminated(playerId))
            {
                Check(relaykit_router_update_json(this, NowMicroseconds, bytes, (UIntPtr)utf8.Length, player));
            }
        }

        /// <summary>Replaces the endpoints ("ip:port") and the token. One endpoint and no token is direct mode.</summary>
        /// <remarks>A SessionKey makes the session native.</remarks>
        public void Update(string[] endpoints, string tokenBase64, string sessionKeyBase64 = null)
        {
            using (var list = new TextList(endpoints))
            {
                fixed (byte* token = Text.Terminated(tokenBase64), key = Text.Terminated(sessionKeyBase64))
                {
                    Check(relaykit_router_update_with_key(this, NowMicroseconds, list.Items, list.Count, token, key));
                }
            }
        }

        /// <summary>Call before each send. The datagram needs room for the payload and Library.MaxOverhead.</summary>
        public Route Outgoing(ReadOnlySpan<byte> payload, Span<byte> datagram)
        {
            var route = default(Route);
            fixed (byte* source = &GetReference(payload), target = &GetReference(datagram))
            {
                route.Result = CheckSend(relaykit_router_outgoing(
                    this, NowMicroseconds, source, (UIntPtr)payload.Length, target, (UIntPtr)datagram.Length, &route.Raw));
            }
            return route;
        }

        /// <summary>Call after each receive, with just the bytes that came. Then drain PollReceive.</summary>
        public Arrival Incoming(Address from, Span<byte> datagram, out Delivery delivery)
        {
            var found = default(Delivery);
            int status;
            fixed (byte* bytes = &GetReference(datagram))
            {
                status = relaykit_router_incoming(
                    this, NowMicroseconds, &from.Raw, bytes, (UIntPtr)datagram.Length, &found.Raw);
            }
            Check(status);
            delivery = found;
            return (Arrival)status;
        }

        /// <summary>It has no effect: a native session always repairs loss and splits packets.</summary>
        public void SetPollReceive(bool on = true) => Check(relaykit_router_set_poll_receive(this, on ? 1u : 0u));

        /// <summary>After each Incoming, while it is true: a further packet for the game, written to the buffer.</summary>
        /// <remarks>Library.MaxNativePayload bytes are always enough.</remarks>
        public bool PollReceive(Span<byte> buffer, out Delivery delivery)
        {
            var found = default(Delivery);
            fixed (byte* bytes = &GetReference(buffer))
            {
                int status = relaykit_router_poll_receive(this, bytes, (UIntPtr)buffer.Length, &found.Raw);
                delivery = found;
                return Check(status);
            }
        }

        /// <summary>With your own socket, call it each tick while it is true, and send what it gives you.</summary>
        public bool PollTransmit(Span<byte> datagram, out Route route)
        {
            var found = default(Route);
            fixed (byte* bytes = &GetReference(datagram))
            {
                int status = relaykit_router_poll_transmit(
                    this, NowMicroseconds, bytes, (UIntPtr)datagram.Length, &found.Raw);
                route = found;
                return Check(status);
            }
        }

        /// <summary>Call it each tick while it is true.</summary>
        public bool PollEvent(out RouterEvent routerEvent)
        {
            var found = default(RouterEvent);
            int status = relaykit_router_poll_event(this, NowMicroseconds, &found.Raw);
            routerEvent = found;
            return Check(status);
        }

        /// <summary>Reports that your own socket could not send to this address.</summary>
        public void SendFailed(Address to) => Check(relaykit_router_send_failed(this, NowMicroseconds, &to.Raw));

        /// <summary>How many more packets fit the rate limit now, or Library.Off.</summary>
        public uint GetBudget()
        {
            uint packets;
            Check(relaykit_router_budget(this, NowMicroseconds, &packets));
            return packets;
        }

        /// <summary>When to poll again, on Library.NowMicroseconds; ulong.MaxValue while no timer runs.</summary>
        public ulong GetNextDeadline()
        {
            ulong deadline;
            Check(relaykit_router_next_deadline(this, NowMicroseconds, &deadline));
            return deadline;
        }

        /// <summary>The state, what is wrong, and the relay in use.</summary>
        public ConnectionStatus GetStatus()
        {
            var status = default(ConnectionStatus);
            status.Raw.size = (uint)sizeof(relaykit_connection_status);
            Check(relaykit_router_status(this, NowMicroseconds, &status.Raw));
            return status;
        }

        public RouterInfo GetInfo()
        {
            var info = default(RouterInfo);
            info.Raw.size = (uint)sizeof(relaykit_info);
            Check(relaykit_router_info(this, &info.Raw));
            return info;
        }

        public RouterStats GetStats()
        {
            var stats = default(RouterStats);
            stats.Raw.size = (uint)sizeof(relaykit_stats);
            Check(relaykit_router_stats(this, &stats.Raw));
            return stats;
        }

        /// <summary>In the order of the latest update. It allocates the array.</summary>
        public EndpointStats[] GetEndpoints()
        {
            var all = stackalloc relaykit_endpoint_stats[(int)RELAYKIT_MAX_ENDPOINTS];
            UIntPtr count;
            Check(relaykit_router_endpoints(this, all, (UIntPtr)RELAYKIT_MAX_ENDPOINTS, &count));
            var endpoints = new EndpointStats[(int)count];
            for (int i = 0; i < endpoints.Length; i++) endpoints[i].Raw = all[i];
            return endpoints;
        }

        public void SetPolicy(Policy policy) => Check(relaykit_router_set_policy(this, NowMicroseconds, (uint)policy));

        /// <summary>Sets what keepalives carry: a packet that your server ignores.</summary>
        public void SetKeepalivePayload(ReadOnlySpan<byte> payload)
        {
            fixed (byte* bytes = &GetReference(payload))
            {
                Check(relaykit_router_set_keepalive_payload(this, bytes, (UIntPtr)payload.Length));
            }
        }

        /// <summary>Your server has stopped acknowledging you: move to another relay at once.</summary>
        public void AcksStalled() => Check(relaykit_router_acks_stalled(this, NowMicroseconds));

        /// <summary>Gives all relays a fresh chance, and makes a refresh due.</summary>
        public void NetworkChanged() => Check(relaykit_router_network_changed(this, NowMicroseconds));

        /// <summary>Leaves the match. With your own socket, go on draining PollTransmit for the goodbye.</summary>
        /// <remarks>Close and Dispose free the router instead.</remarks>
        public void CloseConnection() => Check(relaykit_router_close(this, NowMicroseconds));

        /// <summary>Readies the router for the next match, as a new client. It keeps its settings.</summary>
        public void Reset() => Check(relaykit_router_reset(this));

        protected override bool ReleaseHandle()
        {
            relaykit_router_free(handle);
            return true;
        }
    }
}
