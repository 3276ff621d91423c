// A plain ENet server and client for tests. They use ENet's defaults, know nothing of relays, and fail the test on
// a disconnect or on a reliable message that is out of order or damaged. Call enet_initialize first.
#pragma once

#include <enet/enet.h>

#include <vector>

#include "check.h"

namespace enet_echo {

/// Every 25th message takes eight fragments.
inline std::vector<enet_uint8> message(uint32_t number) {
    std::vector<enet_uint8> bytes(number % 25 == 24 ? 10'000 : 8 + number % 200);
    for (size_t i = 0; i < bytes.size(); i++) bytes[i] = static_cast<enet_uint8>((number + i) % 251);
    memcpy(bytes.data(), &number, sizeof number);
    return bytes;
}

/// One end of one connection.
class End {
public:
    End(const End&) = delete;
    ~End() { enet_host_destroy(host_); }

    ENetHost* host() const { return host_; }
    uint32_t sent() const { return sent_; }
    uint32_t received() const { return received_; }

protected:
    explicit End(const ENetAddress* local) : host_(enet_host_create(local, 1, 1, 0, 0)) { CHECK(host_); }

    void send_next() {
        const auto bytes = message(sent_++);
        ENetPacket* packet = enet_packet_create(bytes.data(), bytes.size(), ENET_PACKET_FLAG_RELIABLE);
        CHECK_EQ(enet_peer_send(peer_, 0, packet), 0);
    }

    void service() {
        ENetEvent event;
        int status;
        while ((status = enet_host_service(host_, &event, 0)) > 0) {
            CHECK(event.type != ENET_EVENT_TYPE_DISCONNECT);
            if (event.type == ENET_EVENT_TYPE_CONNECT) {
                CHECK(!peer_);
                peer_ = event.peer;
            } else {
                const enet_uint8* data = event.packet->data;
                CHECK(std::vector<enet_uint8>(data, data + event.packet->dataLength) == message(received_++));
                enet_packet_destroy(event.packet);
            }
        }
        CHECK_EQ(status, 0);
    }

    ENetPeer* peer_ = nullptr;

private:
    ENetHost* host_;
    uint32_t sent_ = 0;
    uint32_t received_ = 0;
};

inline ENetAddress loopback(uint16_t port) { return {ENET_HOST_TO_NET_32(0x7f000001), port}; }

/// Listens on 127.0.0.1, and answers each message with the same bytes.
class Server : public End {
public:
    explicit Server(const ENetAddress& local = loopback(0)) : End(&local) {}

    uint16_t port() const { return host()->address.port; }

    void tick() {
        service();
        while (sent() < received()) send_next();
    }
};

class Client : public End {
public:
    explicit Client(const ENetAddress& server) : End(nullptr) { CHECK(enet_host_connect(host(), &server, 1, 0)); }

    /// The caller connects its host.
    Client() : End(nullptr) {}

    /// Once connected, it sends one message a tick until it has sent `total`.
    void tick(uint32_t total) {
        if (peer_ && sent() < total) send_next();
        service();
    }
};

}  // namespace enet_echo
