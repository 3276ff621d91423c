/* The managed socket, on real UDP. */
#include "relay.h"

static test_relay relay;

static relaykit_socket *new_socket(relaykit_router *router, const relaykit_socket_config *config) {
    relaykit_socket *managed;
    CHECK_OK(relaykit_socket_new(router, config, &managed));
    return managed;
}

/* The socket holds the only reference to its router. */
static relaykit_socket *lone_socket(const relaykit_socket_config *config) {
    relaykit_router *router = router_for(&relay);
    relaykit_socket *managed = new_socket(router, config);
    relaykit_router_free(router);
    return managed;
}

static void bounce(relaykit_socket *managed, const char *text) {
    CHECK_OK(relaykit_socket_send(managed, BYTES(text), strlen(text)));
    CHECK_EQ(relay_echo(&relay), strlen(text));
}

static void expect(relaykit_socket *managed, const char *text) {
    char received[64] = "";
    size_t len;
    CHECK_OK(relaykit_socket_recv(managed, (uint8_t *)received, sizeof received - 1, &len, PATIENCE_MS));
    CHECK_EQ(len, strlen(text));
    CHECK_STR(received, text);
}

static void packets_go_and_come_once_there_are_details(void) {
    relaykit_router *router = new_router(NULL);
    relaykit_socket *managed = new_socket(router, NULL);
    CHECK_STATUS(relaykit_socket_send(managed, BYTES("x"), 1), RELAYKIT_ERROR_NO_DETAILS);
    give_relay(router, &relay);
    bounce(managed, "jump");
    expect(managed, "jump");
    CHECK_EQ(stats_of(router).packets_received, 1);

    static const uint8_t large[2000];
    size_t largest = info_of(router).max_payload;
    CHECK_STATUS(relaykit_socket_send(managed, large, largest + 1), RELAYKIT_ERROR_PAYLOAD_TOO_LARGE);
    CHECK_OK(relaykit_socket_send(managed, large, largest));
    CHECK_EQ(relay_echo(&relay), largest);
    relaykit_socket_free(managed);
    CHECK_EQ(stats_of(router).packets_sent, 2);
    relaykit_router_free(router);
}

static void a_stall_can_be_reported_once_the_router_is_freed(void) {
    relaykit_router *router = router_for(&relay);
    relaykit_socket *managed;
    CHECK_OK(relaykit_socket_new(router, NULL, &managed));
    relaykit_router_free(router);
    CHECK_OK(relaykit_socket_acks_stalled(managed));
    CHECK_INVALID(relaykit_socket_acks_stalled(NULL), "socket");
    relaykit_socket_free(managed);
}

static void nulls_are_refused(void) {
    relaykit_router *router = router_for(&relay);
    relaykit_socket *managed = new_socket(router, NULL), *refused = managed;
    uint8_t byte = 0;
    size_t len;
    uint64_t handle;
    relaykit_addr local;
    CHECK_INVALID(relaykit_socket_new(NULL, NULL, &refused), "router");
    CHECK(refused == NULL);
    CHECK_INVALID(relaykit_socket_new(router, NULL, NULL), "out");
    CHECK_INVALID(relaykit_socket_send(NULL, &byte, 1), "socket");
    CHECK_INVALID(relaykit_socket_send(managed, NULL, 1), "payload");
    CHECK_INVALID(relaykit_socket_recv(NULL, &byte, 1, &len, 0), "socket");
    CHECK_INVALID(relaykit_socket_recv(managed, NULL, 1, &len, 0), "payload");
    CHECK_INVALID(relaykit_socket_recv(managed, &byte, 1, NULL, 0), "len");
    CHECK_INVALID(relaykit_socket_local_addr(NULL, &local), "socket");
    CHECK_INVALID(relaykit_socket_local_addr(managed, NULL), "addr");
    CHECK_INVALID(relaykit_socket_native_handle(NULL, &handle), "socket");
    CHECK_INVALID(relaykit_socket_native_handle(managed, NULL), "handle");
    CHECK_OK(relaykit_socket_send(managed, NULL, 0));
    CHECK_EQ(relay_echo(&relay), 0);
    relaykit_socket_free(NULL);
    relaykit_socket_free(managed);
    relaykit_router_free(router);
}

static void a_config_is_read_as_far_as_its_size_says(void) {
    relaykit_router *router = new_router(NULL);
    relaykit_socket *managed;
    struct {
        relaykit_socket_config config;
        uint32_t newer;
    } longer = {{.size = sizeof longer}, 0};
    relaykit_socket_free(new_socket(router, &longer.config));
    longer.newer = 1;
    CHECK_INVALID(relaykit_socket_new(router, &longer.config, &managed), "older library");

    relaykit_socket_config shorter = {.bind = relay.addr};
    CHECK_INVALID(relaykit_socket_new(router, &shorter, &managed), "size");
    shorter.size = sizeof(&shorter);
    CHECK_INVALID(relaykit_socket_new(router, &shorter, &managed), "pointer");
    relaykit_router_free(router);
}

static void it_binds_where_it_is_told_unless_the_port_is_taken(void) {
    relaykit_socket_config config = {.size = sizeof config, .bind = addr("127.0.0.1:0")};
    relaykit_router *router = router_for(&relay);
    relaykit_socket *managed = new_socket(router, &config), *second;
    CHECK_OK(relaykit_socket_local_addr(managed, &config.bind));
    bounce(managed, "x");
    CHECK(same_addr(relay.client, config.bind));
    CHECK_STATUS(relaykit_socket_new(router, &config, &second), RELAYKIT_ERROR_SYSTEM);
    CHECK_CONTAINS(relaykit_last_error(), "127.0.0.1");
    relaykit_socket_free(managed);
    relaykit_router_free(router);
}

static void a_short_buffer_is_untouched_and_gets_one_retry(void) {
    relaykit_socket *managed = lone_socket(NULL);
    uint8_t buffer[8];
    size_t len;
    memset(buffer, UNTOUCHED, sizeof buffer);
    bounce(managed, "kept");
    CHECK_STATUS(relaykit_socket_recv(managed, buffer, 3, &len, PATIENCE_MS), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK(all_bytes_are(buffer, sizeof buffer, UNTOUCHED));
    expect(managed, "kept");

    bounce(managed, "lost");
    bounce(managed, "ok");
    CHECK_STATUS(relaykit_socket_recv(managed, buffer, 2, &len, PATIENCE_MS), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(relaykit_socket_recv(managed, buffer, 2, &len, PATIENCE_MS));
    CHECK(len == 2 && memcmp(buffer, "ok", 2) == 0 && buffer[2] == UNTOUCHED);
    relaykit_socket_free(managed);
}

static void a_wait_lasts_its_timeout_whatever_strangers_send(void) {
    relaykit_socket *managed = lone_socket(NULL);
    test_relay stranger = relay_open();
    uint8_t buffer[8];
    size_t len = 1;
    bounce(managed, "x");
    expect(managed, "x");
    CHECK_STATUS(relaykit_socket_recv(managed, buffer, sizeof buffer, &len, 0), RELAYKIT_NONE);
    CHECK_EQ(len, 0);
    udp_send(stranger.udp, &relay.client, BYTES("psst"), 4);
    uint64_t start_us = relaykit_now_us();
    CHECK_STATUS(relaykit_socket_recv(managed, buffer, sizeof buffer, &len, 50), RELAYKIT_NONE);
    CHECK(relaykit_now_us() - start_us >= 50 * MS);
    udp_close(stranger.udp);
    relaykit_socket_free(managed);
}

static void the_native_handle_is_readable_while_a_packet_waits(void) {
    relaykit_socket *managed = lone_socket(NULL);
    uint64_t handle;
    CHECK_OK(relaykit_socket_native_handle(managed, &handle));
    CHECK(!is_readable((udp_socket)handle, 0));
    bounce(managed, "wake");
    CHECK(is_readable((udp_socket)handle, PATIENCE_MS));
    expect(managed, "wake");
    CHECK(!is_readable((udp_socket)handle, 0));
    relaykit_socket_free(managed);
}

static void keepalives_come_from_the_thread_or_else_from_recv(void) {
    for (uint32_t no_thread = 0; no_thread < 2; no_thread++) {
        relaykit_router_config eager = {.size = sizeof eager, .keepalive_interval_ms = 20};
        relaykit_socket_config config = {.size = sizeof config, .no_thread = no_thread};
        relaykit_router *router = new_router(&eager);
        relaykit_socket *managed = new_socket(router, &config);
        test_relay own = relay_open();
        give_relay(router, &own);
        CHECK_OK(relaykit_socket_send(managed, BYTES("x"), 1));
        if (no_thread) {
            uint8_t byte;
            size_t len;
            sleep_ms(60);
            CHECK_EQ(stats_of(router).keepalives_sent, 0);
            CHECK_STATUS(relaykit_socket_recv(managed, &byte, 1, &len, 0), RELAYKIT_NONE);
        }
        CHECK_EQ(relay_echo(&own) + relay_echo(&own), 1 + KEEPALIVE_LEN);
        relaykit_socket_free(managed);
        relaykit_router_free(router);
        udp_close(own.udp);
    }
}

enum { THREADS = 4, ROUNDS = 200 };
static int times_received[THREADS * ROUNDS], next_number;

/* Each reply goes to whichever thread asks first. */
static void send_and_receive(void *managed) {
    for (int round = 0; round < ROUNDS; round++) {
        int number = counter_add(&next_number, 1) - 1;
        size_t len;
        CHECK_OK(relaykit_socket_send(managed, BYTES(&number), sizeof number));
        CHECK_OK(relaykit_socket_recv(managed, (uint8_t *)&number, sizeof number, &len, PATIENCE_MS));
        CHECK(len == sizeof number && number >= 0 && number < THREADS * ROUNDS);
        counter_add(&times_received[number], 1);
    }
}

static void threads_share_a_socket_and_each_packet_arrives_once(void) {
    relaykit_socket *managed = lone_socket(NULL);
    test_thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) thread_start(&threads[i], send_and_receive, managed);
    for (int i = 0; i < THREADS * ROUNDS; i++) relay_echo(&relay);
    for (int i = 0; i < THREADS; i++) thread_join(&threads[i]);
    for (int i = 0; i < THREADS * ROUNDS; i++) CHECK_EQ(times_received[i], 1);
    relaykit_socket_free(managed);
}

static void count_line(void *lines, uint32_t level, const char *line) {
    (void)level;
    (void)line;
    counter_add(lines, 1);
}

static void a_freed_routers_log_is_never_called(void) {
    relaykit_router_config config = {.size = sizeof config, .rate_limit = 1, .keepalive_interval_ms = RELAYKIT_OFF};
    for (int is_freed = 0; is_freed < 2; is_freed++) {
        relaykit_router *router = new_router(&config);
        relaykit_socket *managed = new_socket(router, NULL);
        int lines = 0;
        give_relay(router, &relay);
        CHECK_OK(relaykit_router_set_log(router, count_line, &lines));
        if (is_freed) relaykit_router_free(router);
        for (int i = 0; i < 20; i++) bounce(managed, "over the rate limit");
        relaykit_socket_free(managed);
        CHECK_EQ(lines == 0, is_freed);
        if (!is_freed) relaykit_router_free(router);
    }
}

#ifdef __linux__
static void free_leaves_no_thread_or_descriptor(void) {
    int descriptors = open_descriptors();
    for (uint32_t round = 0; round < 20; round++) {
        relaykit_socket_config config = {.size = sizeof config, .no_thread = round % 2};
        relaykit_socket *managed = lone_socket(&config);
        CHECK(threads_come_to(config.no_thread ? 1 : 2));
        CHECK_EQ(open_descriptors(), descriptors + 1);
        relaykit_socket_free(managed);
        CHECK_EQ(open_descriptors(), descriptors);
        CHECK(threads_come_to(1));
    }
}
#endif

int main(void) {
    relay = relay_open();
    RUN(packets_go_and_come_once_there_are_details);
    RUN(a_stall_can_be_reported_once_the_router_is_freed);
    RUN(nulls_are_refused);
    RUN(a_config_is_read_as_far_as_its_size_says);
    RUN(it_binds_where_it_is_told_unless_the_port_is_taken);
    RUN(a_short_buffer_is_untouched_and_gets_one_retry);
    RUN(a_wait_lasts_its_timeout_whatever_strangers_send);
    RUN(the_native_handle_is_readable_while_a_packet_waits);
    RUN(keepalives_come_from_the_thread_or_else_from_recv);
    RUN(threads_share_a_socket_and_each_packet_arrives_once);
#ifdef __linux__
    RUN(free_leaves_no_thread_or_descriptor);
#endif
    RUN(a_freed_routers_log_is_never_called);
    return 0;
}
