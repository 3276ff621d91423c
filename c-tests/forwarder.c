/* The forwarder, on real UDP. */
#include "relay.h"

static test_relay relay;

static relaykit_forwarder *new_forwarder(relaykit_router *router, const relaykit_forwarder_config *config) {
    relaykit_forwarder *forwarder;
    CHECK_OK(relaykit_forwarder_new(router, config, &forwarder));
    return forwarder;
}

static relaykit_addr port_of(relaykit_forwarder *forwarder) {
    relaykit_addr local;
    CHECK_OK(relaykit_forwarder_local_addr(forwarder, &local));
    return local;
}

/* A game on a new port gets `len` bytes echoed, and sees only the forwarder. */
static void play(relaykit_forwarder *forwarder, test_relay *through, size_t len) {
    uint8_t sent[8000], received[sizeof sent + 1];
    relaykit_addr server = port_of(forwarder), from;
    udp_socket game = udp_open(&from);
    for (size_t i = 0; i < len; i++) sent[i] = (uint8_t)(i % 251);
    udp_send(game, &server, sent, len);
    CHECK_EQ(relay_echo(through), len);
    CHECK(is_readable(game, PATIENCE_MS));
    CHECK_EQ(udp_receive(game, &from, received, sizeof received), len);
    CHECK(memcmp(sent, received, len) == 0 && same_addr(from, server));
    udp_close(game);
}

static void it_carries_any_size_and_follows_an_update(void) {
    relaykit_router *router = router_for(&relay);
    relaykit_forwarder *forwarder = new_forwarder(router, NULL);
    test_relay next = relay_open();
    play(forwarder, &relay, 1);
    give_relay(router, &next);
    play(forwarder, &next, 8000);
    relaykit_forwarder_free(forwarder);
    CHECK_EQ(stats_of(router).packets_received, 2);
    relaykit_router_free(router);
    udp_close(next.udp);
}

static void it_outlives_its_router(void) {
    relaykit_router *router = router_for(&relay);
    relaykit_forwarder *forwarder = new_forwarder(router, NULL);
    relaykit_router_free(router);
    play(forwarder, &relay, 100);
    relaykit_forwarder_free(forwarder);
}

static void nulls_are_refused(void) {
    relaykit_router *router = new_router(NULL);
    relaykit_forwarder *forwarder = new_forwarder(router, NULL), *refused = forwarder;
    relaykit_addr local;
    CHECK_INVALID(relaykit_forwarder_new(NULL, NULL, &refused), "router");
    CHECK(refused == NULL);
    CHECK_INVALID(relaykit_forwarder_new(router, NULL, NULL), "out");
    CHECK_INVALID(relaykit_forwarder_local_addr(NULL, &local), "forwarder");
    CHECK_INVALID(relaykit_forwarder_local_addr(forwarder, NULL), "addr");
    relaykit_forwarder_free(NULL);
    relaykit_forwarder_free(forwarder);
    relaykit_router_free(router);
}

static void a_config_is_read_as_far_as_its_size_says(void) {
    relaykit_router *router = new_router(NULL);
    relaykit_forwarder *forwarder;
    struct {
        relaykit_forwarder_config config;
        uint32_t newer;
    } longer = {{.size = sizeof longer}, 0};
    relaykit_forwarder_free(new_forwarder(router, &longer.config));
    longer.newer = 1;
    CHECK_INVALID(relaykit_forwarder_new(router, &longer.config, &forwarder), "older library");

    relaykit_forwarder_config shorter = {.listen = relay.addr};
    CHECK_INVALID(relaykit_forwarder_new(router, &shorter, &forwarder), "size");
    shorter.size = sizeof(&shorter);
    CHECK_INVALID(relaykit_forwarder_new(router, &shorter, &forwarder), "pointer");
    relaykit_router_free(router);
}

static void it_takes_only_a_free_loopback_port_and_gives_it_back(void) {
    relaykit_router *router = router_for(&relay);
    relaykit_forwarder *forwarder = new_forwarder(router, NULL), *second;
    relaykit_forwarder_config config = {.size = sizeof config, .listen = addr("0.0.0.0:7777")};
    CHECK_INVALID(relaykit_forwarder_new(router, &config, &second), "loopback");
    config.listen = port_of(forwarder);
    CHECK_STATUS(relaykit_forwarder_new(router, &config, &second), RELAYKIT_ERROR_SYSTEM);
    relaykit_forwarder_free(forwarder);
    second = new_forwarder(router, &config);
    CHECK(same_addr(port_of(second), config.listen));
    relaykit_forwarder_free(second);
    relaykit_router_free(router);
}

static int is_over;

static void keep_updating(void *router) {
    while (!counter_get(&is_over)) {
        give_relay(router, &relay);
        sleep_ms(1);
    }
}

static void another_thread_may_update_meanwhile(void) {
    relaykit_router *router = router_for(&relay);
    test_thread updater;
    thread_start(&updater, keep_updating, router);
    for (size_t round = 1; round <= 100; round++) {
        relaykit_forwarder *forwarder = new_forwarder(router, NULL);
        play(forwarder, &relay, round);
        relaykit_forwarder_free(forwarder);
    }
    counter_add(&is_over, 1);
    thread_join(&updater);
    relaykit_router_free(router);
}

#ifdef __linux__
static void free_leaves_no_thread_or_descriptor(void) {
    int descriptors = open_descriptors();
    relaykit_router *router = router_for(&relay);
    for (int round = 0; round < 20; round++) {
        relaykit_forwarder *forwarder = new_forwarder(router, NULL);
        CHECK(threads_come_to(2));
        /* One for the relays, and one for each loopback address that the machine has. */
        CHECK(open_descriptors() >= descriptors + 2 && open_descriptors() <= descriptors + 3);
        relaykit_forwarder_free(forwarder);
        CHECK_EQ(open_descriptors(), descriptors);
        CHECK(threads_come_to(1));
    }
    relaykit_router_free(router);
}
#endif

int main(void) {
    relay = relay_open();
    RUN(it_carries_any_size_and_follows_an_update);
    RUN(it_outlives_its_router);
    RUN(nulls_are_refused);
    RUN(a_config_is_read_as_far_as_its_size_says);
    RUN(it_takes_only_a_free_loopback_port_and_gives_it_back);
    RUN(another_thread_may_update_meanwhile);
#ifdef __linux__
    RUN(free_leaves_no_thread_or_descriptor);
#endif
    return 0;
}
