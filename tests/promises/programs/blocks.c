/* The manual's C blocks: a router with settings, which plays the lab's built-in game. Takes a file of details. */
#include "check.h"

#include "lab.1.c"

int main(int argc, char **argv) {
    static uint8_t details[8192];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    CHECK(file);
    const size_t size = fread(details, 1, sizeof details, file);

#include "integration.1.c"

    relaykit_socket *udp;
    CHECK_OK(relaykit_router_update_json(router, relaykit_now_us(), details, size, NULL));
    CHECK_OK(relaykit_socket_new(router, NULL, &udp));
    struct state state = {0};
    for (struct input input = {1, 0}; state.inputs_received < 10; input.sequence++) {
        size_t length;
        input.sent_us = relaykit_now_us();
        CHECK_OK(relaykit_socket_send(udp, (const uint8_t *)&input, sizeof input));
        const relaykit_status status = relaykit_socket_recv(udp, (uint8_t *)&state, sizeof state, &length, 100);
        CHECK(status == RELAYKIT_NONE || (status == RELAYKIT_OK && length == sizeof state));
        CHECK(state.newest.sequence <= input.sequence && state.inputs_received <= input.sequence);
    }
    relaykit_socket_free(udp);
    relaykit_router_free(router);
    return 0;
}
