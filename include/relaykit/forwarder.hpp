// The forwarder, for games that cannot be changed. Include <relaykit.hpp>.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef RELAYKIT_FORWARDER_HPP
#define RELAYKIT_FORWARDER_HPP

#include "router.hpp"

namespace relaykit {

/// Starts with every setting at its default.
struct ForwarderConfig : relaykit_forwarder_config {
    ForwarderConfig() : relaykit_forwarder_config(RELAYKIT_INIT(relaykit_forwarder_config)) {}
};

/// Owns a loopback port that a game takes for its server, and the thread that carries its packets through a
/// router's relays. Destroy the router and the forwarder in either order.
class Forwarder : public detail::Owner<relaykit_forwarder, relaykit_forwarder_free> {
public:
    /// Test the new forwarder: `last_error` says why it is false.
    explicit Forwarder(RouterRef router, const relaykit_forwarder_config& config = ForwarderConfig())
        : Owner(relaykit_forwarder_new, router.handle(), &config) {}

    /// Where the game should connect.
    ResultOf<Address> local_addr() const {
        ResultOf<Address> address;
        address.status = relaykit_forwarder_local_addr(handle(), &address);
        return address;
    }
};

}  // namespace relaykit

#endif
