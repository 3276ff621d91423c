// Carries an ENet 1.3 client through relays, inside your process. docs/enet.md is the guide.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// ENet has no send hook, so three of its socket functions are replaced when you link. In ONE source file, define
// the macro that fits your ENet before you include this header:
//
//   RELAYKIT_ENET_SOURCE   You compile ENet, on any platform. Give its protocol.c, and no other file,
//                            -Denet_socket_send=relaykit_enet_socket_send
//                            -Denet_socket_receive=relaykit_enet_socket_receive
//                            -Denet_socket_wait=relaykit_enet_socket_wait
//   RELAYKIT_ENET_STATIC   A static library, and a GNU-style linker. Link with
//                            -Wl,--wrap=enet_socket_send,--wrap=enet_socket_receive,--wrap=enet_socket_wait
//   RELAYKIT_ENET_SHARED   libenet.so on Linux.

#ifndef RELAYKIT_ENET_HPP
#define RELAYKIT_ENET_HPP

#include <enet/enet.h>

#include <algorithm>

#include "mutex.hpp"
#include "socket.hpp"

namespace relaykit {

namespace detail {
struct EnetHooks;
}

/// While it lives, `host` talks to the router's game server and to nobody else. Other hosts are not affected.
/// Use it on the host's thread, and destroy the two together, in either order.
class EnetAdapter {
public:
    EnetAdapter(RouterRef router, ENetHost* host, const relaykit_socket_config& config = SocketConfig())
        : router_(router), host_(host), key_(host ? host->socket : ENET_SOCKET_NULL), socket_(router, config) {
        if (!socket_) error_ = last_error();
        const detail::Lock lock(mutex_);
        next_ = std::exchange(first_, this);
    }

    EnetAdapter(const EnetAdapter&) = delete;
    EnetAdapter& operator=(const EnetAdapter&) = delete;

    ~EnetAdapter() {
        const detail::Lock lock(mutex_);
        EnetAdapter** link = &first_;
        while (*link != this) link = &(*link)->next_;
        *link = next_;
    }

    /// In place of enet_host_connect, once the router has details. It lowers the host's MTU to make room for the
    /// token. On NULL, `error` says why.
    ENetPeer* connect(size_t channel_count, enet_uint32 data = 0) {
        if (!socket_) return nullptr;
        if (!host_) return fail("the ENet host is NULL");
        const auto info = router_.info();
        if (!info) return fail(last_error());

        const uint32_t slack = (std::min)(kTokenSlack, info.max_payload - info.guaranteed_payload);
        uint32_t mtu = (std::min)(host_->mtu, info.max_payload - slack);
        // A native session would split what ENet has just split.
        if (info.is_native && info.overhead + ENET_PROTOCOL_MINIMUM_MTU <= kSafeDatagram) {
            mtu = (std::min)(mtu, kSafeDatagram - info.overhead);
        }
        if (mtu < ENET_PROTOCOL_MINIMUM_MTU) return fail("the router's MTU leaves ENet fewer than its 576 bytes");
        host_->mtu = mtu;
        // A peer takes the host's MTU only when it is reset.
        for (ENetPeer* peer = host_->peers; peer < host_->peers + host_->peerCount; peer++) {
            if (peer->state == ENET_PEER_STATE_DISCONNECTED) enet_peer_reset(peer);
        }

        const ENetAddress address = server();
        ENetPeer* peer = enet_host_connect(host_, &address, channel_count, data);
        if (!peer) return fail("the ENet host has no free peer");
        enet_host_flush(host_);
        if (hooked_) return peer;
        enet_peer_reset(peer);
        return fail("ENet does not call relaykit's socket functions: see the top of relaykit/enet.hpp");
    }

    /// Why `connect` last failed, or a packet was last refused; "" if neither has happened.
    const char* error() const { return error_.c_str(); }

    /// The socket that carries the packets. Poll it in place of `host->socket`.
    const Socket& socket() const { return socket_; }

private:
    friend struct detail::EnetHooks;

    // ENet fixes its MTU when it connects, and a later token may be longer.
    static constexpr uint32_t kTokenSlack = 64;

    // The longest that a native session sends on any path, less ENet's checksum.
    static constexpr uint32_t kSafeDatagram = 1232 - sizeof(enet_uint32);

    static constexpr enet_uint32 kShortestStallMs = 200;

    // The server as ENet sees it, whichever relay is in use, IPv6 ones too. Nothing can be sent to port 0, so no
    // packet escapes when the hooks are missing.
    static ENetAddress server() { return {ENET_HOST_TO_NET_32(0x7f000001), 0}; }

    static EnetAdapter* of(ENetSocket key) {
        const detail::Lock lock(mutex_);
        EnetAdapter* adapter = first_;
        while (adapter && adapter->key_ != key) adapter = adapter->next_;
        return adapter;
    }

    ENetPeer* fail(const char* why) {
        error_ = why;
        return nullptr;
    }

    // ENet sets earliestTimeout to when the oldest packet that it had to resend was sent, and clears it with any
    // acknowledgement. One lost packet is no stall, so the resend too must have had its time.
    bool is_stalled() const {
        return std::any_of(host_->peers, host_->peers + host_->peerCount, [&](const ENetPeer& peer) {
            const enet_uint32 timeout_ms = peer.roundTripTime + 4 * peer.roundTripTimeVariance;
            return peer.state == ENET_PEER_STATE_CONNECTED && peer.earliestTimeout != 0 &&
                   host_->serviceTime - peer.earliestTimeout >= (std::max)(kShortestStallMs, 3 * timeout_ms);
        });
    }

    // None of the next three fails: ENet would return -1 from enet_host_service, which most games take as fatal.

    int send(const ENetAddress* to, const ENetBuffer* buffers, size_t count) {
        hooked_ = true;
        if (!to || to->host != server().host || to->port != server().port) return 0;
        if (is_stalled()) socket_.acks_stalled();
        uint8_t packet[ENET_PROTOCOL_MAXIMUM_MTU + sizeof(enet_uint32)];  // ENet's MTU leaves out its checksum.
        size_t size = 0;
        for (const ENetBuffer* part = buffers; part < buffers + count; part++) {
            if (part->dataLength > sizeof packet - size) return 0;
            if (part->dataLength > 0) std::memcpy(packet + size, part->data, part->dataLength);
            size += part->dataLength;
        }
        if (socket_.send(packet, size)) return static_cast<int>(size);
        // To ENet, 0 is a full send buffer: it sends what was reliable again.
        fail(last_error());
        return 0;
    }

    int receive(ENetAddress* from, const ENetBuffer& buffer) {
        // ENet has no use for empty or oversize datagrams, and a flood of them must not hold its thread.
        for (int skipped = 0; skipped < 256; skipped++) {
            const auto packet = socket_.recv(buffer.data, buffer.dataLength);
            if (packet && packet.size > 0) {
                if (from) *from = server();
                return static_cast<int>(packet.size);
            }
            if (!packet && packet.status != RELAYKIT_ERROR_BUFFER_TOO_SMALL) break;
        }
        return 0;
    }

    int wait(decltype(&enet_socket_wait) enet_wait, enet_uint32* condition, enet_uint32 timeout_ms) {
        // While the socket is being made again, the host's idle one serves to pass the time.
        const auto native = socket_.native_handle();
        if (enet_wait(native ? static_cast<ENetSocket>(native.value) : key_, condition, timeout_ms) < 0) {
            *condition = ENET_SOCKET_WAIT_NONE;
        }
        return 0;
    }

    static inline detail::Mutex mutex_;
    static inline EnetAdapter* first_ = nullptr;

    RouterRef router_;
    ENetHost* host_;
    ENetSocket key_;
    Socket socket_;
    std::string error_;
    bool hooked_ = false;
    EnetAdapter* next_ = nullptr;
};

/// Each hands the call to the socket's adapter, or to ENet's own function if it has none.
struct detail::EnetHooks {
    static int send(decltype(&enet_socket_send) own, ENetSocket key, const ENetAddress* to, const ENetBuffer* buffers,
                    size_t count) {
        EnetAdapter* adapter = EnetAdapter::of(key);
        return adapter ? adapter->send(to, buffers, count) : own(key, to, buffers, count);
    }

    static int receive(decltype(&enet_socket_receive) own, ENetSocket key, ENetAddress* from, ENetBuffer* buffers,
                       size_t count) {
        EnetAdapter* adapter = EnetAdapter::of(key);
        if (!adapter) return own(key, from, buffers, count);
        return count > 0 ? adapter->receive(from, buffers[0]) : 0;
    }

    static int wait(decltype(&enet_socket_wait) own, ENetSocket key, enet_uint32* condition, enet_uint32 timeout_ms) {
        EnetAdapter* adapter = EnetAdapter::of(key);
        return adapter ? adapter->wait(own, condition, timeout_ms) : own(key, condition, timeout_ms);
    }
};

}  // namespace relaykit

#endif

// Outside the guard, since a precompiled header may have included the part above already.
#ifndef RELAYKIT_ENET_HOOK

#if defined(RELAYKIT_ENET_SOURCE)
#define RELAYKIT_ENET_HOOK(name) int relaykit_##name
#define RELAYKIT_ENET_OWN(name) name
#elif defined(RELAYKIT_ENET_STATIC)
extern "C" decltype(enet_socket_send) __real_enet_socket_send;
extern "C" decltype(enet_socket_receive) __real_enet_socket_receive;
extern "C" decltype(enet_socket_wait) __real_enet_socket_wait;
#define RELAYKIT_ENET_HOOK(name) int __wrap_##name
#define RELAYKIT_ENET_OWN(name) __real_##name
#elif defined(RELAYKIT_ENET_SHARED)
#include <dlfcn.h>
#define RELAYKIT_ENET_HOOK(name) __attribute__((visibility("default"))) int name
#define RELAYKIT_ENET_OWN(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))
#endif

#ifdef RELAYKIT_ENET_HOOK
extern "C" {

RELAYKIT_ENET_HOOK(enet_socket_send)(ENetSocket key, const ENetAddress* to, const ENetBuffer* buffers, size_t count) {
    static const auto own = RELAYKIT_ENET_OWN(enet_socket_send);
    return relaykit::detail::EnetHooks::send(own, key, to, buffers, count);
}

RELAYKIT_ENET_HOOK(enet_socket_receive)(ENetSocket key, ENetAddress* from, ENetBuffer* buffers, size_t count) {
    static const auto own = RELAYKIT_ENET_OWN(enet_socket_receive);
    return relaykit::detail::EnetHooks::receive(own, key, from, buffers, count);
}

RELAYKIT_ENET_HOOK(enet_socket_wait)(ENetSocket key, enet_uint32* condition, enet_uint32 timeout_ms) {
    static const auto own = RELAYKIT_ENET_OWN(enet_socket_wait);
    return relaykit::detail::EnetHooks::wait(own, key, condition, timeout_ms);
}
}
#endif

#endif
