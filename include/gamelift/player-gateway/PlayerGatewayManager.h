// The calls that clients of Amazon GameLift Servers' player gateway make, on one relaykit::Router per program.
// They follow AWS's published examples, not its source: see docs/gamelift.md.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef RELAYKIT_GAMELIFT_MANAGER_H
#define RELAYKIT_GAMELIFT_MANAGER_H

#ifdef _WIN32
// As always with Winsock: include this before windows.h, or define WIN32_LEAN_AND_MEAN.
#include <winsock2.h>
#else
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <chrono>

#include "../../relaykit.hpp"
#include "PlayerGatewayAlgorithm.h"
#include "PlayerGatewayFallbackAlgorithm.h"
#include "PlayerGatewayPredictiveRotationAlgorithm.h"

/// Where to send one packet. `addrLen` is 0 until the first update.
struct PlayerGatewayEndpoint {
    sockaddr_storage address;
#ifdef _WIN32
    int addrLen;
#else
    socklen_t addrLen;
#endif
    /// The token that belongs to this address, whatever an update does in the meantime.
    relaykit::Pick pick;
};

/// Any thread may call anything. Nothing throws: after `false` or an empty result, relaykit::last_error() says why.
class PlayerGatewayManager {
public:
    /// Every call is static, so `Manager::Call()`, `GetInstance().Call()` and `GetInstance()->Call()` are the same.
    static PlayerGatewayManager& GetInstance() {
        static PlayerGatewayManager instance;
        return instance;
    }
    PlayerGatewayManager* operator->() { return this; }

    /// Starts a match: stops periodic updates, forgets the last match and sets the algorithm.
    template <class Algorithm, class... Args>
    static bool Init(Args&&... args) {
        return GetRouter().stop_refresh() && GetRouter().reset() &&
               SetAlgorithm<Algorithm>(std::forward<Args>(args)...);
    }

    /// Swaps the algorithm, also in mid-match. `args` go to the constructor of your own.
    template <class Algorithm, class... Args>
    static bool SetAlgorithm(Args&&... args) {
        if constexpr (std::is_base_of_v<relaykit::Policy, Algorithm>) {
            return bool(GetRouter().set_custom_policy(std::make_unique<Algorithm>(std::forward<Args>(args)...)));
        } else {
            static_assert(sizeof...(Args) == 0, "built-in algorithms take no settings: use relaykit::Router for those");
            return bool(GetRouter().set_policy(Algorithm::built_in_policy));
        }
    }

    /// Takes "ip:port" strings. After a bad update, the old endpoints and token go on working.
    static bool UpdateEndpointsAndToken(const std::vector<std::string>& urls, const std::string& base64Token) {
        return bool(GetRouter().update(urls, base64Token));
    }

    /// Call it once for each packet.
    static PlayerGatewayEndpoint GetHealthyEndpoint() {
        PlayerGatewayEndpoint endpoint{};
        if (const auto pick = GetRouter().pick()) {
            const relaykit::Sockaddr to(pick.to);
            std::memcpy(&endpoint.address, to.get(), to.size());
            endpoint.addrLen = to.size();
            endpoint.pick = pick;
        }
        return endpoint;
    }

    /// The datagram to send: the token, then your data.
    static std::vector<uint8_t> GetModifiedData(const PlayerGatewayEndpoint& endpoint, const void* data, size_t len) {
        // The router refuses what UDP can't carry, so a wild length must not size the buffer first.
        std::vector<uint8_t> datagram(RELAYKIT_MAX_OVERHEAD + (len <= UINT16_MAX ? len : 0));
        datagram.resize(GetRouter().frame(endpoint.pick, data, len, datagram.data(), datagram.size()).size);
        return datagram;
    }

    /// Call it once for each datagram, with the sockaddr_in, sockaddr_in6 or sockaddr_storage that recvfrom filled.
    template <class Native>
    static void MarkEndpointReceived(const Native& source) {
        uint8_t reply = 0;  // A plain token's replies are not read, so any byte stands in for one.
        GetRouter().incoming(relaykit::from_sockaddr(source), &reply, 1);
    }

    /// One address for all relays, of the same type and family as `source`. Any other address comes back unchanged.
    template <class Native>
    static Native GetCanonicalServerAddress(const Native& source) {
        const auto canonical = GetRouter().canonical(relaykit::from_sockaddr(source));
        if (!canonical) return source;

        sockaddr header;
        std::memcpy(&header, &source, sizeof header);
        Native server{};
        size_t len = 0;
        const bool converted =
            relaykit_addr_to_sockaddr(&canonical, header.sa_family, &server, sizeof server, &len) == RELAYKIT_OK;
        return converted ? server : source;
    }

    /// Calls back on a worker thread at this interval, and sooner when every relay is silent. The callback should
    /// call UpdateEndpointsAndToken; until it does, it is called again with back-off. It must not throw.
    static bool StartPeriodicUpdates(std::function<void()> callback, std::chrono::milliseconds interval) {
        std::function<void(relaykit::RouterRef)> refresh;
        if (callback) refresh = [call = std::move(callback)](relaykit::RouterRef) { call(); };
        const auto ms = interval.count() > 0 ? interval.count() : 60000;
        return bool(GetRouter().start_refresh(std::move(refresh), ms < RELAYKIT_OFF ? uint32_t(ms) : RELAYKIT_OFF));
    }

    static bool StartPeriodicUpdates(std::function<void()> callback, int64_t seconds = 60) {
        return StartPeriodicUpdates(std::move(callback), std::chrono::seconds(seconds < INT32_MAX ? seconds : INT32_MAX));
    }

    /// Waits for a running callback. Call it before anything that the callback uses goes away.
    static void StopPeriodicUpdates() { GetRouter().stop_refresh(); }

    /// The router underneath, for the rest of relaykit: the adaptive policy, keepalives, events and the log.
    /// Give it no SessionKey: a native session needs the replies' bytes, which these calls never see.
    static relaykit::Router& GetRouter() {
        // Never freed, since the game's own static destructors may still send. Only its thread ends at exit.
        static relaykit::Router* const router = new relaykit::Router(Config());
        static const struct StopAtExit {
            ~StopAtExit() { router->stop_refresh(); }
        } stop_at_exit;
        return *router;
    }

private:
    static relaykit::RouterConfig Config() {
        relaykit::RouterConfig config;
        config.mtu = RELAYKIT_OFF;  // These callers expect no size check.
        return config;
    }
};

#endif
