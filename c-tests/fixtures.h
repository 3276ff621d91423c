/* Routers in known states, and short forms of the calls that most C tests make. Nothing here sends anything. */
#ifndef FIXTURES_H
#define FIXTURES_H

#include "check.h"

#define MS UINT64_C(1000)
#define SECOND UINT64_C(1000000)

#define RELAY_0 "192.0.2.1:7001"
#define RELAY_1 "192.0.2.2:7002"
#define RELAY_2 "192.0.2.3:7003"
#define STRANGER "192.0.2.99:9"
#define TOKEN "secret"
#define TOKEN_BASE64 "c2VjcmV0"
#define TOKEN_LEN 6
/* What a keepalive carries unless the game has set a payload. */
#define KEEPALIVE "\x0d\0\0\0relaykit"
#define KEEPALIVE_LEN 12

/* What tests fill memory with, to see whether the library wrote to it. */
#define UNTOUCHED 0xa5

#define BYTES(text) ((const uint8_t *)(text))
#define CHECK_ADDR(actual, text) CHECK(same_addr((actual), addr(text)))
/* The call is refused as a bad argument, and the message names the culprit. */
#define CHECK_INVALID(call, name) \
    (CHECK_STATUS(call, RELAYKIT_ERROR_INVALID_ARGUMENT), CHECK_CONTAINS(relaykit_last_error(), name))

static inline int all_bytes_are(const void *memory, size_t len, uint8_t value) {
    for (size_t i = 0; i < len; i++) {
        if (BYTES(memory)[i] != value) return 0;
    }
    return 1;
}

static inline relaykit_addr addr(const char *text) {
    relaykit_addr parsed;
    CHECK_OK(relaykit_addr_parse(text, &parsed));
    return parsed;
}

static inline int same_addr(relaykit_addr left, relaykit_addr right) {
    return memcmp(&left, &right, sizeof left) == 0;
}

static inline relaykit_router *new_router(const relaykit_router_config *config) {
    relaykit_router *router;
    CHECK_OK(relaykit_router_new(config, &router));
    return router;
}

static inline void give_relays(relaykit_router *router, uint64_t now_us) {
    const char *const relays[] = {RELAY_0, RELAY_1, RELAY_2};
    CHECK_OK(relaykit_router_update(router, now_us, relays, 3, TOKEN_BASE64));
}

/* Has the three relays and the token since time 0. */
static inline relaykit_router *relayed_router(const relaykit_router_config *config) {
    relaykit_router *router = new_router(config);
    give_relays(router, 0);
    return router;
}

static inline relaykit_router *router_with_policy(uint32_t policy) {
    relaykit_router_config config = {.size = sizeof config, .policy = policy};
    return relayed_router(&config);
}

/* Frames one packet, and returns where it should go. */
static inline relaykit_addr send_one(relaykit_router *router, uint64_t now_us) {
    uint8_t datagram[1 + RELAYKIT_MAX_OVERHEAD];
    relaykit_route route;
    CHECK_OK(relaykit_router_outgoing(router, now_us, BYTES("x"), 1, datagram, sizeof datagram, &route));
    CHECK_EQ(route.count, 1);
    return route.to[0];
}

static inline relaykit_status hear_from(relaykit_router *router, uint64_t now_us, relaykit_addr from) {
    uint8_t datagram[] = {1, 2, 3};
    relaykit_delivery delivery;
    return relaykit_router_incoming(router, now_us, &from, datagram, sizeof datagram, &delivery);
}

static inline relaykit_info info_of(relaykit_router *router) {
    relaykit_info info = RELAYKIT_INIT(relaykit_info);
    CHECK_OK(relaykit_router_info(router, &info));
    return info;
}

static inline relaykit_stats stats_of(relaykit_router *router) {
    relaykit_stats stats = RELAYKIT_INIT(relaykit_stats);
    CHECK_OK(relaykit_router_stats(router, &stats));
    return stats;
}

/* Drains the events, and returns the last one of this kind; its kind is 0 if there was none. */
static inline relaykit_event find_event(relaykit_router *router, uint64_t now_us, uint32_t kind) {
    relaykit_event event, found = {0};
    relaykit_status status;
    while ((status = relaykit_router_poll_event(router, now_us, &event)) == RELAYKIT_OK) {
        if (event.kind == kind) found = event;
    }
    CHECK_STATUS(status, RELAYKIT_NONE);
    return found;
}

#endif
