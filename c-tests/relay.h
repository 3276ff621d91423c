/* A relay that the test plays by hand on loopback, and a count of what the process holds. */
#ifndef RELAY_H
#define RELAY_H

#include "fixtures.h"
#include "platform.h"

#ifdef __linux__
#include <dirent.h>
#endif

/* Allows for a loaded machine. */
#define PATIENCE_MS 30000

typedef struct test_relay {
    udp_socket udp;
    relaykit_addr addr;
    /* Where its latest datagram came from. */
    relaykit_addr client;
} test_relay;

static inline test_relay relay_open(void) {
    test_relay relay = {0};
    relay.udp = udp_open(&relay.addr);
    return relay;
}

static inline void give_relay(relaykit_router *router, const test_relay *relay) {
    char text[RELAYKIT_ADDR_TEXT_CAPACITY];
    const char *endpoint = text;
    CHECK_OK(relaykit_addr_format(&relay->addr, text, sizeof text));
    CHECK_OK(relaykit_router_update(router, relaykit_now_us(), &endpoint, 1, TOKEN_BASE64));
}

/* It sends no keepalives, which a slow run would find among its packets. */
static inline relaykit_router *router_for(const test_relay *relay) {
    relaykit_router_config config = {.size = sizeof config, .keepalive_interval_ms = RELAYKIT_OFF};
    relaykit_router *router = new_router(&config);
    give_relay(router, relay);
    return router;
}

static inline int is_readable(udp_socket udp, int timeout_ms) {
#ifdef _WIN32
    WSAPOLLFD watched = {.fd = udp, .events = POLLIN};
    return WSAPoll(&watched, 1, timeout_ms) > 0;
#else
    struct pollfd watched = {.fd = udp, .events = POLLIN};
    return poll(&watched, 1, timeout_ms) > 0;
#endif
}

/* Waits for a datagram, checks its token and sends the rest back. Returns that payload's length. */
static inline size_t relay_echo(test_relay *relay) {
    uint8_t datagram[16384];
    CHECK(is_readable(relay->udp, PATIENCE_MS));
    size_t len = udp_receive(relay->udp, &relay->client, datagram, sizeof datagram);
    CHECK(len >= TOKEN_LEN && memcmp(datagram, TOKEN, TOKEN_LEN) == 0);
    udp_send(relay->udp, &relay->client, datagram + TOKEN_LEN, len - TOKEN_LEN);
    return len - TOKEN_LEN;
}

#ifdef __linux__
static inline int entries_in(const char *path) {
    int count = 0;
    DIR *directory = opendir(path);
    CHECK(directory);
    for (struct dirent *entry; (entry = readdir(directory)) != NULL;) count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static inline int open_descriptors(void) {
    return entries_in("/proc/self/fd");
}

/* The kernel lists a thread for a moment after it was joined. */
static inline int threads_come_to(int count) {
#ifdef TOOL_THREADS /* a sanitizer's or an emulator's */
    count += TOOL_THREADS;
#endif
    for (int waited = 0; waited < PATIENCE_MS; waited++) {
        if (entries_in("/proc/self/task") == count) return 1;
        sleep_ms(1);
    }
    return 0;
}
#endif

#endif
