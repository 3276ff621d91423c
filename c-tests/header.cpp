// The C header as C++11, and the sizes that it promises never to change.
#include "check.h"

static_assert(sizeof(relaykit_addr) == 24, "frozen");
static_assert(sizeof(relaykit_route) == 64, "frozen");
static_assert(sizeof(relaykit_delivery) == 48, "frozen");
static_assert(sizeof(relaykit_event) == 64, "frozen");
static_assert(sizeof(relaykit_pick) == 824, "frozen");
static_assert(sizeof(relaykit_endpoint_stats) == 128, "frozen");
static_assert(sizeof(relaykit_ping_result) == 128, "frozen");
static_assert(sizeof(relaykit_location) == (sizeof(void*) == 8 ? 64 : 48), "frozen");

int main() {
    const relaykit_router_config config = RELAYKIT_INIT(relaykit_router_config);
    CHECK(config.size == sizeof config && config.mtu == 0);
    CHECK_STR(relaykit_version(), RELAYKIT_VERSION);
}
