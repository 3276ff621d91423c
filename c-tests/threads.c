/* One thread sends, one receives and one updates. */
#include "fixtures.h"
#include "platform.h"

/* The sender goes on until it has seen this many updates, so that the threads truly overlap. */
enum { SWITCHES = 300, PACKETS = 50000 };

/* The tokens differ in length as well, which would show a torn copy. */
static const struct generation {
    const char *endpoints[2], *token_base64, *datagram;
} generations[] = {
    {{"192.0.2.1:7000", "192.0.2.2:7000"}, "b2xk", "old!"},
    {{"192.0.2.3:7001", "192.0.2.4:7001"}, "bmV3ZXIgdG9rZW4=", "newer token!"},
};

static relaykit_router *router;
static int done, sent, received;

static void update_to(int index) {
    const struct generation *next = &generations[index];
    CHECK_OK(relaykit_router_update(router, relaykit_now_us(), next->endpoints, 2, next->token_base64));
}

/* Returns the generation that the packet's endpoint belongs to. */
static int send_and_check(int in_two_calls) {
    uint8_t datagram[64];
    relaykit_route route;
    relaykit_pick pick;
    uint64_t now_us = relaykit_now_us();
    if (in_two_calls) {
        CHECK_OK(relaykit_router_pick(router, now_us, &pick));
        CHECK_OK(relaykit_router_frame(router, now_us, &pick, BYTES("!"), 1, datagram, sizeof datagram, &route));
    } else {
        CHECK_OK(relaykit_router_outgoing(router, now_us, BYTES("!"), 1, datagram, sizeof datagram, &route));
    }
    int index = route.to[0].port - 7000;
    CHECK(route.count == 1 && (index == 0 || index == 1));
    CHECK_EQ(route.length, strlen(generations[index].datagram));
    CHECK(memcmp(datagram, generations[index].datagram, route.length) == 0);
    return index;
}

static void keep_receiving(void *unused) {
    const relaykit_addr server = addr(generations[0].endpoints[0]);
    const relaykit_addr senders[] = {server, addr(generations[1].endpoints[1])};
    (void)unused;
    for (; !counter_get(&done); received++) {
        uint8_t datagram[] = {1};
        relaykit_delivery delivery;
        CHECK_OK(relaykit_router_incoming(router, relaykit_now_us(), &senders[received % 2], datagram, 1, &delivery));
        CHECK(same_addr(delivery.server, server));
    }
}

static void keep_updating(void *unused) {
    (void)unused;
    for (int index = 0; !counter_get(&done); index = !index) {
        update_to(index);
        /* On one core, a thread that sleeps is the one that gets to interrupt the others. */
        sleep_ms(1);
    }
}

static void a_packet_never_mixes_two_updates(void) {
    relaykit_router_config config = {.size = sizeof config, .removed_grace_ms = 600000};
    test_thread receiver, updater;
    router = new_router(&config);
    update_to(0);
    update_to(1);
    thread_start(&receiver, keep_receiving, NULL);
    thread_start(&updater, keep_updating, NULL);
    for (int switches = 0, previous = 1; switches < SWITCHES || sent < PACKETS; sent++) {
        int index = send_and_check(sent % 2);
        switches += index != previous;
        previous = index;
    }
    counter_add(&done, 1);
    thread_join(&receiver);
    thread_join(&updater);
    CHECK_EQ(stats_of(router).packets_sent, sent);
    CHECK_EQ(stats_of(router).packets_received, received);
    relaykit_router_free(router);
}

enum { POLICIES = 100000 };

static uint32_t pick_first(void *user, uint64_t now_us, uint32_t count, uint64_t healthy) {
    (void)user, (void)now_us, (void)count, (void)healthy;
    return 0;
}

static void count_destruction(void *destroyed) {
    counter_add(destroyed, 1);
}

static void keep_replacing_the_policy(void *destroyed) {
    const relaykit_policy policy = {
        .size = sizeof policy, .user = destroyed, .pick = pick_first, .destroy = count_destruction};
    for (int i = 0; i < POLICIES; i++) CHECK_OK(relaykit_router_set_custom_policy(router, 0, &policy));
}

static void each_policy_is_destroyed_once_whoever_replaces_it(void) {
    test_thread threads[3];
    int destroyed = 0;
    router = new_router(NULL);
    for (int i = 0; i < 3; i++) thread_start(&threads[i], keep_replacing_the_policy, &destroyed);
    for (int i = 0; i < 3; i++) thread_join(&threads[i]);
    relaykit_router_free(router);
    CHECK_EQ(destroyed, 3 * POLICIES);
}

int main(void) {
    RUN(each_policy_is_destroyed_once_whoever_replaces_it);
    RUN(a_packet_never_mixes_two_updates);
    return 0;
}
