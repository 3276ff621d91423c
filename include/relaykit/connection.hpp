// One player's relayed connection, for an engine's plugin to wrap. Include <relaykit.hpp>.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef RELAYKIT_CONNECTION_HPP
#define RELAYKIT_CONNECTION_HPP

#include "forwarder.hpp"

namespace relaykit {

/// A router and a forwarder that open and close together. Each has its own port, so one process can hold many.
/// Use it on one thread.
class Connection {
public:
    /// Returns where the game should connect. It replaces an open connection, which a failure leaves as it was.
    ResultOf<Address> open(std::string_view details_json, const std::string& player_id = "",
                           const relaykit_router_config& config = RouterConfig()) {
        auto fresh = std::make_unique<Open>(config, player_id);
        ResultOf<Address> address;
        address.status = fresh->router ? fresh->update(details_json).status : RELAYKIT_ERROR_INVALID_ARGUMENT;
        if (!address) return address;
        fresh->forwarder = std::make_unique<Forwarder>(fresh->router);
        address.status = RELAYKIT_ERROR_SYSTEM;
        if (*fresh->forwarder) address = fresh->forwarder->local_addr();
        if (!address) return address;
        fresh->port = address.port;
        open_ = std::move(fresh);
        return address;
    }

    /// It first says goodbye to relaykit's gateway.
    void close() { open_.reset(); }
    bool is_open() const { return open_ != nullptr; }

    /// Takes fresh details for the same player. While closed it is RELAYKIT_NONE, since an answer may come late.
    Result update(std::string_view details_json) { return open_ ? open_->update(details_json) : Result(); }

    /// While closed it is RELAYKIT_NONE, so an event's handler may close the connection.
    ResultOf<Event> poll_event() { return open_ ? open_->router.poll_event() : ResultOf<Event>(); }

    /// While closed, the state is RELAYKIT_STATE_NO_DETAILS.
    ConnectionStatus status() const {
        if (open_) return open_->router.status();
        return RELAYKIT_INIT(relaykit_connection_status);
    }

    /// For statistics and control. It is false while closed, and dangles after the next `open` or `close`.
    RouterRef router() const { return open_ ? RouterRef(open_->router.handle()) : RouterRef(); }

    /// Whether an engine's connection to this host and port is the one that goes through the relays.
    bool is_at(std::string_view host, int port) const {
        return open_ && port == open_->port && (host == "127.0.0.1" || host == "localhost");
    }

    /// An engine's network ticks a second (0: unlimited), lowered to what the relays accept. That is four fifths of
    /// their limit, since some ticks take several packets. With no limit, as in direct mode, it is `wanted`.
    int capped_tick_rate(int wanted) const {
        const uint32_t limit = open_ ? open_->router.info().rate_limit : RELAYKIT_OFF;
        if (limit == RELAYKIT_OFF) return wanted;
        const int cap = limit < 2 ? 1 : static_cast<int>(limit * 4 / 5);
        return wanted > 0 && wanted < cap ? wanted : cap;
    }

private:
    struct Open {
        Open(const relaykit_router_config& config, const std::string& player) : router(config), player_id(player) {}

        Result update(std::string_view json) {
            return router.update_json(json, player_id.empty() ? nullptr : player_id.c_str());
        }

        Router router;
        std::string player_id;
        std::unique_ptr<Forwarder> forwarder;
        uint16_t port = 0;
    };

    std::unique_ptr<Open> open_;
};

}  // namespace relaykit

#endif
