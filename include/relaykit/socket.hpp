// The managed socket: send, receive, done. Include <relaykit.hpp>.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef RELAYKIT_SOCKET_HPP
#define RELAYKIT_SOCKET_HPP

#include "router.hpp"

namespace relaykit {

/// Starts with every setting at its default.
struct SocketConfig : relaykit_socket_config {
    SocketConfig() : relaykit_socket_config(RELAYKIT_INIT(relaykit_socket_config)) {}
};

/// The game's bytes in your buffer.
struct Received {
    uint8_t* data;
    size_t size;
};

/// A descriptor, or a SOCKET on Windows.
struct NativeHandle {
    uint64_t value;
};

/// Owns a UDP socket that talks through a router's relays. Destroy the two in either order.
class Socket : public detail::Owner<relaykit_socket, relaykit_socket_free> {
public:
    /// Test the new socket: `last_error` says why it is false.
    explicit Socket(RouterRef router, const relaykit_socket_config& config = SocketConfig())
        : Owner(relaykit_socket_new, router.handle(), &config) {}

    /// RELAYKIT_ERROR_OVER_LIMIT leaves the socket working: send the packet later, or leave it out.
    Result send(const void* payload, size_t len) {
        return {relaykit_socket_send(handle(), static_cast<const uint8_t*>(payload), len)};
    }

    /// True if a packet came within the timeout. By default it never blocks.
    ResultOf<Received> recv(void* buffer, size_t capacity, uint32_t timeout_ms = 0) {
        ResultOf<Received> packet;
        uint8_t* const bytes = static_cast<uint8_t*>(buffer);
        packet.status = relaykit_socket_recv(handle(), bytes, capacity, &packet.size, timeout_ms);
        if (packet) packet.data = bytes;
        return packet;
    }

    /// As the router's `acks_stalled`, for code that holds only the socket.
    Result acks_stalled() { return {relaykit_socket_acks_stalled(handle())}; }

    ResultOf<Address> local_addr() const {
        ResultOf<Address> address;
        address.status = relaykit_socket_local_addr(handle(), &address);
        return address;
    }

    /// For your own poll. Get it again after RELAYKIT_EVENT_SOCKET_REOPENED.
    ResultOf<NativeHandle> native_handle() const {
        ResultOf<NativeHandle> native;
        native.status = relaykit_socket_native_handle(handle(), &native.value);
        return native;
    }
};

}  // namespace relaykit

#endif
