// The router, for games that keep their own socket. Include <relaykit.hpp>.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef RELAYKIT_ROUTER_HPP
#define RELAYKIT_ROUTER_HPP

#include <string_view>
#include <vector>

#include "callback.hpp"
#include "core.hpp"

namespace relaykit {

using Event = relaykit_event;
using ConnectionStatus = relaykit_connection_status;
using Pick = relaykit_pick;
using Slice = relaykit_slice;

/// The names of the constants, such as "RELAYKIT_EVENT_RELAY_DOWN".
inline const char* event_name(uint32_t kind) { return relaykit_event_name(kind); }
inline const char* state_name(uint32_t state) { return relaykit_state_name(state); }
inline const char* reason_name(uint32_t reason) { return relaykit_reason_name(reason); }

/// Starts with every setting at its default.
struct RouterConfig : relaykit_router_config {
    RouterConfig() : relaykit_router_config(RELAYKIT_INIT(relaykit_router_config)) {}
};

/// A datagram in your buffer, and the range of addresses to send it to: none, one or two.
struct Route {
    const uint8_t* data;
    size_t size;
    Address to[2];
    uint32_t count;

    const Address* begin() const { return to; }
    const Address* end() const { return to + count; }
};

/// The game's bytes in your buffer. Treat them as coming from `server`.
struct Packet {
    uint8_t* data;
    size_t size;
    Address server;
};

/// Subclass it to choose relays yourself. The calls are those of relaykit_policy: they come one at a time, and
/// must not throw or call the library.
class Policy {
public:
    virtual ~Policy() = default;

    /// Returns an index below `count`. Bit i of `healthy` is clear while endpoint i is down.
    virtual uint32_t pick(uint64_t now, uint32_t count, uint64_t healthy) = 0;
    virtual void set_endpoints(uint64_t /*now*/, const Address* /*endpoints*/, uint32_t /*count*/) {}
    virtual void on_reply(uint64_t /*now*/, uint32_t /*endpoint*/) {}
    virtual void on_send_failed(uint64_t /*now*/, uint32_t /*endpoint*/) {}
    virtual void reset(uint64_t /*now*/) {}
};

/// The calls on a router that something else owns. Copy it like a pointer; moving the owner leaves it valid.
class RouterRef {
public:
    explicit RouterRef(relaykit_router* handle = nullptr) : handle_(handle) {}

    /// False once moved from, or if the config was refused. Every call then fails.
    explicit operator bool() const { return handle_ != nullptr; }
    relaykit_router* handle() const { return handle_; }

    // Connection details.

    Result update_json(std::string_view json, const char* player_id = nullptr, uint64_t now = now_us()) {
        return {relaykit_router_update_json(handle_, now, bytes(json.data()), json.size(), player_id)};
    }

    Result update(const std::vector<std::string>& endpoints, const std::string& token_base64,
                  uint64_t now = now_us()) {
        return update_with_key(endpoints, token_base64, "", now);
    }

    /// With the `SessionKey` that makes a native session. It may be empty.
    Result update_with_key(const std::vector<std::string>& endpoints, const std::string& token_base64,
                           const std::string& session_key_base64, uint64_t now = now_us()) {
        std::vector<const char*> texts;
        for (const std::string& endpoint : endpoints) texts.push_back(endpoint.c_str());
        return {relaykit_router_update_with_key(handle_, now, texts.data(), texts.size(), token_base64.c_str(),
                                                session_key_base64.c_str())};
    }

    // Each packet. None of these allocates.

    /// Before sendto: frames the payload into `buffer`. After RELAYKIT_ERROR_OVER_LIMIT or any other failure the route
    /// is empty, and the packet is not sent.
    ResultOf<Route> outgoing(const void* payload, size_t len, void* buffer, size_t capacity,
                             uint64_t now = now_us()) {
        relaykit_route c;
        return route(relaykit_router_outgoing(handle_, now, bytes(payload), len, bytes(buffer), capacity, &c),
                     buffer, c);
    }

    ResultOf<Route> outgoing_slices(const Slice* slices, size_t count, void* buffer, size_t capacity,
                                    uint64_t now = now_us()) {
        relaykit_route c;
        return route(relaykit_router_outgoing_slices(handle_, now, slices, count, bytes(buffer), capacity, &c),
                     buffer, c);
    }

    /// Without a copy: the payload is the `len` bytes at `buffer + headroom`. A native session encrypts over it.
    ResultOf<Route> outgoing_in_place(void* buffer, size_t headroom, size_t len, uint64_t now = now_us()) {
        relaykit_route c;
        size_t offset = 0;
        const auto status = relaykit_router_outgoing_in_place(handle_, now, bytes(buffer), headroom, len, &offset, &c);
        return route(status, bytes(buffer) + offset, c);
    }

    /// `outgoing` in two steps. A native session ignores the pick, so always send to the route.
    ResultOf<Pick> pick(uint64_t now = now_us()) {
        ResultOf<Pick> picked;
        picked.status = relaykit_router_pick(handle_, now, &picked);
        return picked;
    }

    ResultOf<Route> frame(const Pick& picked, const void* payload, size_t len, void* buffer, size_t capacity,
                          uint64_t now = now_us()) {
        relaykit_route c;
        return route(relaykit_router_frame(handle_, now, &picked, bytes(payload), len, bytes(buffer), capacity, &c),
                     buffer, c);
    }

    /// After recvfrom: true if the datagram holds a packet for the game. Any other sender's is RELAYKIT_FOREIGN.
    ResultOf<Packet> incoming(const Address& from, void* datagram, size_t len, uint64_t now = now_us()) {
        relaykit_delivery c;
        return packet(relaykit_router_incoming(handle_, now, &from, bytes(datagram), len, &c), datagram, c);
    }

    /// It has no effect: a native session always repairs loss and splits packets.
    Result set_poll_receive(bool on = true) { return {relaykit_router_set_poll_receive(handle_, on)}; }

    /// After each `incoming`, while it is true: a further packet for the game, written to `buffer`.
    /// RELAYKIT_MAX_NATIVE_PAYLOAD bytes are always enough. Without it, `incoming` gives RELAYKIT_ERROR_NOT_DRAINED.
    ResultOf<Packet> poll_receive(void* buffer, size_t capacity) {
        relaykit_delivery c;
        return packet(relaykit_router_poll_receive(handle_, bytes(buffer), capacity, &c), buffer, c);
    }

    /// The server's address if `from` is one of our relays. It credits and counts nothing.
    ResultOf<Address> canonical(const Address& from, uint64_t now = now_us()) const {
        ResultOf<Address> server;
        server.status = relaykit_router_canonical(handle_, now, &from, &server);
        return server;
    }

    Result send_failed(const Address& to, uint64_t now = now_us()) {
        return {relaykit_router_send_failed(handle_, now, &to)};
    }

    // Each tick: call both polls while they are true.

    /// The library's own datagrams, such as keepalives. A native session can't start or last without them.
    ResultOf<Route> poll_transmit(void* buffer, size_t capacity, uint64_t now = now_us()) {
        relaykit_route c;
        return route(relaykit_router_poll_transmit(handle_, now, bytes(buffer), capacity, &c), buffer, c);
    }

    ResultOf<Event> poll_event(uint64_t now = now_us()) {
        ResultOf<Event> event;
        event.status = relaykit_router_poll_event(handle_, now, &event);
        return event;
    }

    /// When to poll again. UINT64_MAX while no timer runs, and on failure.
    uint64_t next_deadline(uint64_t now = now_us()) const {
        uint64_t deadline = UINT64_MAX;
        relaykit_router_next_deadline(handle_, now, &deadline);
        return deadline;
    }

    /// How many more packets fit the rate limit. RELAYKIT_OFF with no limit, and 0 on failure.
    uint32_t budget(uint64_t now = now_us()) const {
        uint32_t packets = 0;
        relaykit_router_budget(handle_, now, &packets);
        return packets;
    }

    // Reports.

    /// The state, what is wrong, and the relay in use. On failure the state is RELAYKIT_STATE_NO_DETAILS.
    ConnectionStatus status(uint64_t now = now_us()) const {
        ConnectionStatus filled = RELAYKIT_INIT(relaykit_connection_status);
        relaykit_router_status(handle_, now, &filled);
        return filled;
    }

    ResultOf<relaykit_info> info() const { return report(relaykit_router_info); }
    ResultOf<relaykit_stats> stats() const { return report(relaykit_router_stats); }

    /// Empty before the first update, and on failure.
    std::vector<relaykit_endpoint_stats> endpoints() const {
        std::vector<relaykit_endpoint_stats> all(RELAYKIT_MAX_ENDPOINTS);
        size_t count = 0;
        all.resize(relaykit_router_endpoints(handle_, all.data(), all.size(), &count) == RELAYKIT_OK ? count : 0);
        return all;
    }

    // Control.

    /// Your server has stopped acknowledging you: move to another relay at once. It may be called every tick.
    Result acks_stalled(uint64_t now = now_us()) { return {relaykit_router_acks_stalled(handle_, now)}; }

    Result network_changed(uint64_t now = now_us()) { return {relaykit_router_network_changed(handle_, now)}; }

    /// Leaves the match, and does not destroy the router. With your own socket, go on draining `poll_transmit` for the
    /// goodbye.
    Result close(uint64_t now = now_us()) { return {relaykit_router_close(handle_, now)}; }

    Result reset() { return {relaykit_router_reset(handle_)}; }

    Result set_keepalive_payload(const void* payload, size_t len) {
        return {relaykit_router_set_keepalive_payload(handle_, bytes(payload), len)};
    }

    /// Takes a RELAYKIT_POLICY_*.
    Result set_policy(uint32_t policy, uint64_t now = now_us()) {
        return {relaykit_router_set_policy(handle_, now, policy)};
    }

    /// The router owns the policy until it is replaced.
    Result set_custom_policy(std::unique_ptr<Policy> policy, uint64_t now = now_us()) {
        relaykit_policy c = RELAYKIT_INIT(relaykit_policy);
        c.user = policy.get();
        c.pick = call_policy<&Policy::pick>;
        c.set_endpoints = call_policy<&Policy::set_endpoints>;
        c.on_reply = call_policy<&Policy::on_reply>;
        c.on_send_failed = call_policy<&Policy::on_send_failed>;
        c.reset = call_policy<&Policy::reset>;
        c.destroy = [](void* user) { delete static_cast<Policy*>(user); };
        const Result result{relaykit_router_set_custom_policy(handle_, now, policy ? &c : nullptr)};
        if (result) static_cast<void>(policy.release());
        return result;
    }

protected:
    relaykit_router* handle_;

private:
    static const uint8_t* bytes(const void* data) { return static_cast<const uint8_t*>(data); }
    static uint8_t* bytes(void* data) { return static_cast<uint8_t*>(data); }

    static ResultOf<Route> route(relaykit_status status, const void* data, relaykit_route& c) {
        ResultOf<Route> result;
        result.status = status;
        if (result) static_cast<Route&>(result) = {bytes(data), c.length, {c.to[0], c.to[1]}, c.count};
        return result;
    }

    static ResultOf<Packet> packet(relaykit_status status, void* data, relaykit_delivery& c) {
        ResultOf<Packet> result;
        result.status = status;
        if (result) static_cast<Packet&>(result) = {bytes(data) + c.offset, c.length, c.server};
        return result;
    }

    template <class T>
    ResultOf<T> report(relaykit_status (*fill)(relaykit_router*, T*)) const {
        ResultOf<T> result;
        result.size = sizeof(T);
        result.status = fill(handle_, &result);
        return result;
    }

    template <auto Method, class Return, class... Args>
    static Return call_policy(void* user, Args... args) noexcept {
        return (static_cast<Policy*>(user)->*Method)(args...);
    }
};

/// Owns a router and its callbacks, which must not throw.
class Router : public RouterRef {
public:
    Router() : Router(RouterConfig()) {}

    /// If the config is refused, the router is false and every call fails. `last_error` says why, then too.
    explicit Router(const relaykit_router_config& config) : callbacks_(std::make_unique<Callbacks>()) {
        relaykit_router_new(&config, &handle_);
        callbacks_->router = RouterRef(handle_);
    }

    Router(Router&& other) noexcept
        : RouterRef(std::exchange(other.handle_, nullptr)), callbacks_(std::move(other.callbacks_)) {}

    Router& operator=(Router&& other) noexcept {
        if (this != &other) {
            destroy();
            handle_ = std::exchange(other.handle_, nullptr);
            callbacks_ = std::move(other.callbacks_);
        }
        return *this;
    }

    /// Waits for a running refresh callback, unless that callback is the caller.
    ~Router() { destroy(); }

    /// Calls `log(level, line)` on whichever thread is using the router. It must not call the library.
    Result set_log(std::function<void(uint32_t level, const char* line)> log) {
        const relaykit_log_fn call = log ? &Callbacks::call_log : relaykit_log_fn();
        const auto set = [&] { return relaykit_router_set_log(handle_, call, callbacks_.get()); };
        return handle_ ? callbacks_->log.replace(std::move(log), set) : Result{set()};
    }

    /// Calls `refresh` on a new thread whenever fresh details are due. It may block, and should update the
    /// router that it is given. It may also stop the thread or destroy the router: its captures live until it returns.
    Result start_refresh(std::function<void(RouterRef)> refresh, uint32_t interval_ms = 0) {
        const relaykit_refresh_fn call = refresh ? &Callbacks::call_refresh : relaykit_refresh_fn();
        const auto start = [&] { return relaykit_router_start_refresh(handle_, interval_ms, call, callbacks_.get()); };
        return handle_ && call ? callbacks_->refresh.replace(std::move(refresh), start) : Result{start()};
    }

    Result stop_refresh() {
        const auto stop = [&] { return relaykit_router_stop_refresh(handle_); };
        return handle_ ? callbacks_->refresh.replace(nullptr, stop) : Result{stop()};
    }

private:
    // On the heap, so that C's pointer to it survives a move.
    struct Callbacks {
        RouterRef router;
        detail::Callback<uint32_t, const char*> log;
        detail::Callback<RouterRef> refresh;

        static void call_log(void* user, uint32_t level, const char* line) {
            static_cast<Callbacks*>(user)->log(level, line);
        }
        static void call_refresh(void* user) {
            auto* self = static_cast<Callbacks*>(user);
            self->refresh(self->router);
        }
    };

    void destroy() noexcept {
        if (!handle_) return;
        // Inside a log or policy callback the library leaks the router, so its callbacks must stay too.
        if (relaykit_router_stop_refresh(handle_) == RELAYKIT_ERROR_REENTRANT) {
            static_cast<void>(callbacks_.release());
        }
        relaykit_router_free(handle_);
    }

    std::unique_ptr<Callbacks> callbacks_;
};

}  // namespace relaykit

#endif
