/* The four ways to frame a packet, and the way back in. */
#include "fixtures.h"

static uint8_t datagram[2048];
static relaykit_route route;

/* Each way leaves the result at the start of `datagram`, and may use `capacity` bytes of it. */
typedef relaykit_status (*way_to_frame)(relaykit_router *router, const uint8_t *payload, size_t len, size_t capacity);

static relaykit_status whole(relaykit_router *router, const uint8_t *payload, size_t len, size_t capacity) {
    return relaykit_router_outgoing(router, 0, payload, len, datagram, capacity, &route);
}

static relaykit_status in_slices(relaykit_router *router, const uint8_t *payload, size_t len, size_t capacity) {
    const relaykit_slice slices[] = {{payload, 2}, {NULL, 0}, {payload + 2, len - 2}};
    return relaykit_router_outgoing_slices(router, 0, slices, 3, datagram, capacity, &route);
}

static relaykit_status in_two_calls(relaykit_router *router, const uint8_t *payload, size_t len, size_t capacity) {
    relaykit_pick pick;
    relaykit_status status = relaykit_router_pick(router, 0, &pick);
    if (status != RELAYKIT_OK) return status;
    return relaykit_router_frame(router, 0, &pick, payload, len, datagram, capacity, &route);
}

static relaykit_status in_place(relaykit_router *router, const uint8_t *payload, size_t len, size_t capacity) {
    uint8_t buffer[sizeof datagram];
    size_t headroom = capacity - len, offset;
    memcpy(buffer + headroom, payload, len);
    relaykit_status status = relaykit_router_outgoing_in_place(router, 0, buffer, headroom, len, &offset, &route);
    if (status != RELAYKIT_OK) return status;
    CHECK_EQ(offset, headroom - TOKEN_LEN);
    memcpy(datagram, buffer + offset, route.length);
    return status;
}

static void check_way(way_to_frame frame) {
    static const uint8_t large[1500];
    const size_t length = TOKEN_LEN + 5;
    relaykit_router_config config = {.size = sizeof config, .policy = RELAYKIT_POLICY_FALLBACK};
    relaykit_router *router = new_router(&config);
    CHECK_STATUS(frame(router, BYTES("hello"), 5, sizeof datagram), RELAYKIT_ERROR_NO_DETAILS);
    give_relays(router, 0);

    memset(datagram, UNTOUCHED, sizeof datagram);
    memset(&route, UNTOUCHED, sizeof route);
    size_t most = info_of(router).max_payload;
    CHECK_STATUS(frame(router, BYTES("hello"), 5, length - 1), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_STATUS(frame(router, large, most + 1, sizeof datagram), RELAYKIT_ERROR_PAYLOAD_TOO_LARGE);
    CHECK(all_bytes_are(datagram, sizeof datagram, UNTOUCHED));
    CHECK_EQ(stats_of(router).packets_sent, 0);

    CHECK_OK(frame(router, BYTES("hello"), 5, length));
    CHECK_EQ(route.length, length);
    CHECK_EQ(route.count, 1);
    CHECK_ADDR(route.to[0], RELAY_0);
    CHECK(all_bytes_are(route.reserved, sizeof route.reserved, 0));
    CHECK(memcmp(datagram, TOKEN "hello", length) == 0);
    CHECK(all_bytes_are(datagram + length, sizeof datagram - length, UNTOUCHED));

    CHECK_OK(frame(router, large, most, sizeof datagram));
    CHECK_EQ(route.length, 1500 - 28);
    relaykit_router_free(router);
}

static void every_way_frames_and_refuses_alike(void) {
    check_way(whole);
    check_way(in_slices);
    check_way(in_two_calls);
    check_way(in_place);
}

static void a_pick_keeps_its_token_across_an_update(void) {
    const char *const other = STRANGER;
    relaykit_router *router = relayed_router(NULL);
    relaykit_pick pick;
    CHECK_OK(relaykit_router_pick(router, 0, &pick));
    CHECK_OK(relaykit_router_update(router, 0, &other, 1, "bmV3"));
    CHECK_OK(relaykit_router_frame(router, 0, &pick, BYTES("x"), 1, datagram, sizeof datagram, &route));
    CHECK(same_addr(route.to[0], pick.to));
    CHECK(memcmp(datagram, TOKEN "x", TOKEN_LEN + 1) == 0);
    memset(&pick, 0, sizeof pick);
    CHECK_INVALID(relaykit_router_frame(router, 0, &pick, BYTES("x"), 1, datagram, sizeof datagram, &route), "pick");
    relaykit_router_free(router);
}

static void a_reply_comes_from_the_canonical_address(void) {
    relaykit_router *router = relayed_router(NULL);
    relaykit_addr relay = addr(RELAY_2), stranger = addr(STRANGER);
    relaykit_delivery delivery;
    uint8_t reply[] = "hello";
    CHECK_STATUS(relaykit_router_incoming(router, 0, &stranger, reply, 5, &delivery), RELAYKIT_FOREIGN);
    CHECK_STR((const char *)reply, "hello");
    memset(&delivery, UNTOUCHED, sizeof delivery);
    CHECK_OK(relaykit_router_incoming(router, 0, &relay, reply, 5, &delivery));
    CHECK_EQ(delivery.length, 5);
    CHECK_STR((const char *)reply + delivery.offset, "hello");
    CHECK_ADDR(delivery.server, RELAY_0);
    CHECK(all_bytes_are(delivery.reserved, sizeof delivery.reserved, 0));

    relaykit_addr server;
    relaykit_stats stats = RELAYKIT_INIT(relaykit_stats);
    CHECK_STATUS(relaykit_router_canonical(router, 0, &stranger, &server), RELAYKIT_FOREIGN);
    CHECK_OK(relaykit_router_canonical(router, 0, &relay, &server));
    CHECK_ADDR(server, RELAY_0);
    CHECK_STATUS(relaykit_router_canonical(NULL, 0, &relay, &server), RELAYKIT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(relaykit_router_canonical(router, 0, NULL, &server), RELAYKIT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(relaykit_router_canonical(router, 0, &relay, NULL), RELAYKIT_ERROR_INVALID_ARGUMENT);
    CHECK_OK(relaykit_router_stats(router, &stats));
    CHECK_EQ(stats.packets_received + stats.foreign_received, 2);
    relaykit_router_free(router);
}

static void overlaps_and_wild_lengths_are_refused(void) {
    static const relaykit_slice slices[1025];
    const size_t failed_recv = (size_t)-1;
    relaykit_router *router = relayed_router(NULL);
    relaykit_addr relay = addr(RELAY_0);
    relaykit_delivery delivery;
    size_t offset;
    CHECK_INVALID(whole(router, datagram + 100, 5, sizeof datagram), "overlap");
    CHECK_INVALID(in_slices(router, datagram + 100, 5, sizeof datagram), "overlap");
    CHECK_INVALID(in_two_calls(router, datagram + 100, 5, sizeof datagram), "overlap");
    CHECK_STATUS(whole(router, BYTES("x"), failed_recv, sizeof datagram), RELAYKIT_ERROR_PAYLOAD_TOO_LARGE);
    CHECK_INVALID(relaykit_router_incoming(router, 0, &relay, datagram, failed_recv, &delivery), "length");
    CHECK_INVALID(relaykit_router_outgoing_in_place(router, 0, datagram, SIZE_MAX, 2, &offset, &route), "headroom");
    CHECK_INVALID(relaykit_router_outgoing_slices(router, 0, slices, 1025, datagram, 100, &route), "1024");
    CHECK_OK(relaykit_router_outgoing_slices(router, 0, slices, 1024, datagram, 100, &route));
    relaykit_router_free(router);
}

static void nulls_are_refused(void) {
    const uint8_t *payload = BYTES("x");
    const relaykit_slice slice = {payload, 1}, null_slice = {NULL, 1};
    relaykit_router *router = relayed_router(NULL);
    relaykit_addr relay = addr(RELAY_0);
    relaykit_delivery delivery;
    relaykit_pick pick;
    size_t offset;
    CHECK_INVALID(relaykit_router_outgoing(NULL, 0, payload, 1, datagram, 100, &route), "router");
    CHECK_INVALID(relaykit_router_outgoing(router, 0, NULL, 1, datagram, 100, &route), "payload");
    CHECK_INVALID(relaykit_router_outgoing(router, 0, payload, 1, NULL, 100, &route), "datagram");
    CHECK_INVALID(relaykit_router_outgoing(router, 0, payload, 1, datagram, 100, NULL), "route");
    CHECK_INVALID(relaykit_router_outgoing_slices(NULL, 0, &slice, 1, datagram, 100, &route), "router");
    CHECK_INVALID(relaykit_router_outgoing_slices(router, 0, NULL, 1, datagram, 100, &route), "slices");
    CHECK_INVALID(relaykit_router_outgoing_slices(router, 0, &null_slice, 1, datagram, 100, &route), "payload");
    CHECK_INVALID(relaykit_router_outgoing_slices(router, 0, &slice, 1, NULL, 100, &route), "datagram");
    CHECK_INVALID(relaykit_router_outgoing_slices(router, 0, &slice, 1, datagram, 100, NULL), "route");
    CHECK_INVALID(relaykit_router_outgoing_in_place(NULL, 0, datagram, 100, 1, &offset, &route), "router");
    CHECK_INVALID(relaykit_router_outgoing_in_place(router, 0, NULL, 100, 1, &offset, &route), "buffer");
    CHECK_INVALID(relaykit_router_outgoing_in_place(router, 0, datagram, 100, 1, NULL, &route), "offset");
    CHECK_INVALID(relaykit_router_outgoing_in_place(router, 0, datagram, 100, 1, &offset, NULL), "route");
    CHECK_INVALID(relaykit_router_pick(NULL, 0, &pick), "router");
    CHECK_INVALID(relaykit_router_pick(router, 0, NULL), "pick");
    CHECK_OK(relaykit_router_pick(router, 0, &pick));
    CHECK_INVALID(relaykit_router_frame(NULL, 0, &pick, payload, 1, datagram, 100, &route), "router");
    CHECK_INVALID(relaykit_router_frame(router, 0, NULL, payload, 1, datagram, 100, &route), "pick");
    CHECK_INVALID(relaykit_router_frame(router, 0, &pick, NULL, 1, datagram, 100, &route), "payload");
    CHECK_INVALID(relaykit_router_frame(router, 0, &pick, payload, 1, NULL, 100, &route), "datagram");
    CHECK_INVALID(relaykit_router_frame(router, 0, &pick, payload, 1, datagram, 100, NULL), "route");
    CHECK_INVALID(relaykit_router_incoming(NULL, 0, &relay, datagram, 1, &delivery), "router");
    CHECK_INVALID(relaykit_router_incoming(router, 0, NULL, datagram, 1, &delivery), "from");
    CHECK_INVALID(relaykit_router_incoming(router, 0, &relay, NULL, 1, &delivery), "datagram");
    CHECK_INVALID(relaykit_router_incoming(router, 0, &relay, datagram, 1, NULL), "delivery");
    CHECK_EQ(stats_of(router).packets_sent + stats_of(router).packets_received, 0);
    relaykit_router_free(router);
}

int main(void) {
    RUN(every_way_frames_and_refuses_alike);
    RUN(a_pick_keeps_its_token_across_an_update);
    RUN(a_reply_comes_from_the_canonical_address);
    RUN(overlaps_and_wild_lengths_are_refused);
    RUN(nulls_are_refused);
    return 0;
}
