/* What a game asks each tick, in virtual time: keepalives, deadlines, the budget, events and statistics. */
#include "fixtures.h"

static uint8_t datagram[1500];
static relaykit_route route;

static uint64_t deadline_of(relaykit_router *router, uint64_t now_us) {
    uint64_t deadline_us;
    CHECK_OK(relaykit_router_next_deadline(router, now_us, &deadline_us));
    return deadline_us;
}

static uint32_t budget_of(relaykit_router *router, uint64_t now_us) {
    uint32_t packets;
    CHECK_OK(relaykit_router_budget(router, now_us, &packets));
    return packets;
}

static relaykit_endpoint_stats endpoint_of(relaykit_router *router, size_t index) {
    relaykit_endpoint_stats endpoints[RELAYKIT_MAX_ENDPOINTS];
    size_t count;
    CHECK_OK(relaykit_router_endpoints(router, endpoints, RELAYKIT_MAX_ENDPOINTS, &count));
    CHECK(index < count);
    return endpoints[index];
}

static void a_keepalive_is_due_at_the_deadline(void) {
    const uint64_t first_us = 20 * SECOND, due_us = first_us + 12 * SECOND;
    const size_t length = TOKEN_LEN + KEEPALIVE_LEN;
    relaykit_router *router = router_with_policy(RELAYKIT_POLICY_FALLBACK);
    /* None goes before the game's first packet. */
    CHECK_STATUS(relaykit_router_poll_transmit(router, first_us, datagram, 100, &route), RELAYKIT_NONE);
    CHECK_OK(hear_from(router, first_us, send_one(router, first_us)));
    CHECK_EQ(deadline_of(router, first_us), due_us);
    CHECK_STATUS(relaykit_router_poll_transmit(router, due_us - 1, datagram, 100, &route), RELAYKIT_NONE);
    CHECK_STATUS(relaykit_router_poll_transmit(router, due_us, datagram, length - 1, &route),
                 RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(relaykit_router_poll_transmit(router, due_us, datagram, length, &route));
    CHECK_EQ(route.length, length);
    CHECK(memcmp(datagram, TOKEN KEEPALIVE, length) == 0);
    CHECK_STATUS(relaykit_router_poll_transmit(router, due_us, datagram, 100, &route), RELAYKIT_NONE);
    CHECK_EQ(stats_of(router).keepalives_sent, 1);
    relaykit_router_free(router);
}

static void a_keepalive_carries_a_copy_of_the_games_payload(void) {
    relaykit_router *router = relayed_router(NULL);
    uint8_t payload[] = "idle";
    CHECK_OK(relaykit_router_set_keepalive_payload(router, payload, 4));
    payload[0] = 0;
    CHECK_STATUS(relaykit_router_set_keepalive_payload(router, datagram, 1500), RELAYKIT_ERROR_PAYLOAD_TOO_LARGE);
    CHECK_OK(relaykit_router_poll_transmit(router, 5 * SECOND, datagram, 100, &route));
    CHECK_EQ(route.length, TOKEN_LEN + 4);
    CHECK(memcmp(datagram, TOKEN "idle", route.length) == 0);
    CHECK_OK(relaykit_router_set_keepalive_payload(router, NULL, 0));
    send_one(router, 5 * SECOND);
    CHECK_OK(relaykit_router_poll_transmit(router, 17 * SECOND, datagram, 100, &route));
    CHECK_EQ(route.length, TOKEN_LEN + KEEPALIVE_LEN);
    relaykit_router_free(router);
}

static void timers_and_limits_can_be_turned_off(void) {
    relaykit_router_config config = {.size = sizeof config,
                                     .rate_limit = RELAYKIT_OFF,
                                     .refresh_interval_ms = RELAYKIT_OFF,
                                     .keepalive_interval_ms = RELAYKIT_OFF};
    relaykit_router *router = relayed_router(&config);
    CHECK(deadline_of(router, 0) == UINT64_MAX);
    CHECK(budget_of(router, 0) == RELAYKIT_OFF);
    CHECK(info_of(router).rate_limit == RELAYKIT_OFF);
    relaykit_router_free(router);
}

static void the_budget_runs_out_and_comes_back(void) {
    relaykit_router_config config = {.size = sizeof config, .rate_limit = 10};
    relaykit_router *router = new_router(&config);
    uint32_t packets;
    CHECK_STATUS(relaykit_router_budget(router, 0, &packets), RELAYKIT_ERROR_NO_DETAILS);
    give_relays(router, 0);
    CHECK_EQ(info_of(router).rate_limit, 10);
    for (uint32_t left = 10; left > 0; left--) {
        CHECK_EQ(budget_of(router, 0), left);
        send_one(router, 0);
    }
    CHECK(!find_event(router, 0, RELAYKIT_EVENT_OVER_RATE_LIMIT).kind);
    send_one(router, 0);
    CHECK(find_event(router, 0, RELAYKIT_EVENT_OVER_RATE_LIMIT).kind);
    CHECK_EQ(stats_of(router).over_rate_limit, 1);
    CHECK_EQ(budget_of(router, SECOND), 10);
    relaykit_router_free(router);
}

static void an_excess_is_left_out_only_if_asked(void) {
    for (uint32_t thins = 0; thins < 2; thins++) {
        const relaykit_router_config config = {.size = sizeof config, .rate_limit = 1, .thin_excess = thins};
        relaykit_router *router = relayed_router(&config);
        uint8_t datagram[64];
        relaykit_route route;
        send_one(router, 0);
        CHECK_OK(relaykit_router_outgoing(router, MS, BYTES("x"), 1, datagram, sizeof datagram, &route));
        CHECK_EQ(route.count, !thins);
        CHECK_EQ(stats_of(router).over_rate_limit, 1);
        relaykit_router_free(router);
    }
}

static void a_limit_in_the_config_outranks_that_in_the_details(void) {
    const char json[] = "{\"Endpoints\":[\"" RELAY_0 "\"],\"PlayerGatewayToken\":\"dA\",\"PacketsPerSecond\":8000}";
    for (uint32_t limit = 0; limit <= 100; limit += 100) {
        const relaykit_router_config config = {.size = sizeof config, .rate_limit = limit};
        relaykit_router *router = new_router(&config);
        CHECK_OK(relaykit_router_update_json(router, 0, BYTES(json), sizeof json, NULL));
        CHECK_EQ(info_of(router).rate_limit, limit ? limit : 8000);
        relaykit_router_free(router);
    }
}

static void a_tick_is_split_only_if_reordering_is_allowed(void) {
    for (uint32_t allows = 0; allows < 2; allows++) {
        const relaykit_router_config config = {.size = sizeof config, .allow_reordering = allows};
        relaykit_router *router = relayed_router(&config);
        const relaykit_addr first = send_one(router, SECOND);
        CHECK_EQ(same_addr(send_one(router, SECOND), first), !allows);
        relaykit_router_free(router);
    }
}

static void stalled_acknowledgements_move_the_traffic(void) {
    relaykit_router *router = router_with_policy(RELAYKIT_POLICY_FALLBACK);
    CHECK_ADDR(send_one(router, 0), RELAY_0);
    CHECK_OK(relaykit_router_acks_stalled(router, MS));
    CHECK_ADDR(send_one(router, 2 * MS), RELAY_1);
    CHECK_INVALID(relaykit_router_acks_stalled(NULL, 0), "router");
    relaykit_router_free(router);
}

static void a_refresh_falls_due_each_minute_and_on_a_new_network(void) {
    relaykit_router *router = relayed_router(NULL);
    CHECK(!find_event(router, 59 * SECOND, RELAYKIT_EVENT_REFRESH_DUE).kind);
    CHECK(find_event(router, 60 * SECOND, RELAYKIT_EVENT_REFRESH_DUE).kind);
    give_relays(router, 61 * SECOND);
    CHECK_OK(relaykit_router_network_changed(router, 62 * SECOND));
    CHECK(find_event(router, 62 * SECOND, RELAYKIT_EVENT_REFRESH_DUE).kind);
    relaykit_router_free(router);
}

static void a_dead_relay_is_reported_and_so_is_its_return(void) {
    relaykit_router *router = router_with_policy(RELAYKIT_POLICY_ROTATION);
    uint64_t now_us = 0;
    for (; now_us < 5 * SECOND; now_us += 16 * MS) {
        relaykit_addr to = send_one(router, now_us);
        if (!same_addr(to, addr(RELAY_1))) CHECK_OK(hear_from(router, now_us, to));
    }
    CHECK_ADDR(find_event(router, now_us, RELAYKIT_EVENT_RELAY_DOWN).endpoint, RELAY_1);
    CHECK_EQ(endpoint_of(router, 1).healthy, 0);
    CHECK_EQ(endpoint_of(router, 1).times_down, 1);
    CHECK_OK(hear_from(router, now_us, addr(RELAY_1)));
    CHECK_ADDR(find_event(router, now_us + SECOND, RELAYKIT_EVENT_RELAY_UP).endpoint, RELAY_1);
    relaykit_router_free(router);
}

static void silence_is_reported_and_so_is_its_end(void) {
    relaykit_router *router = router_with_policy(RELAYKIT_POLICY_ROTATION);
    for (uint64_t now_us = 0; now_us < 4 * SECOND; now_us += 16 * MS) send_one(router, now_us);
    CHECK(find_event(router, 4 * SECOND, RELAYKIT_EVENT_ALL_SILENT).kind);
    CHECK_OK(hear_from(router, 4 * SECOND, addr(RELAY_2)));
    CHECK(find_event(router, 4 * SECOND, RELAYKIT_EVENT_SILENCE_ENDED).kind);
    relaykit_router_free(router);
}

static void statistics_count_each_datagram(void) {
    relaykit_router *router = router_with_policy(RELAYKIT_POLICY_FALLBACK);
    send_one(router, 0);
    relaykit_addr relay = send_one(router, 0);
    CHECK_OK(hear_from(router, 7 * MS, relay));
    CHECK_STATUS(hear_from(router, 8 * MS, addr(STRANGER)), RELAYKIT_FOREIGN);
    CHECK_OK(relaykit_router_send_failed(router, 9 * MS, &relay));

    relaykit_stats stats = stats_of(router);
    CHECK_EQ(stats.packets_sent, 2);
    CHECK_EQ(stats.bytes_sent, 2 * (TOKEN_LEN + 1));
    CHECK_EQ(stats.packets_received, 1);
    CHECK_EQ(stats.bytes_received, 3);
    CHECK_EQ(stats.foreign_received, 1);
    relaykit_endpoint_stats first = endpoint_of(router, 0);
    CHECK_EQ(first.packets_sent, 2);
    CHECK_EQ(first.packets_received, 1);
    CHECK_EQ(first.send_failures, 1);
    CHECK_EQ(first.last_heard_us, 7 * MS);
    relaykit_router_free(router);
}

static void endpoints_are_counted_when_they_do_not_fit(void) {
    relaykit_router *router = relayed_router(NULL);
    relaykit_endpoint_stats endpoints[3];
    size_t count = 0;
    CHECK_STATUS(relaykit_router_endpoints(router, NULL, 0, &count), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_EQ(count, 3);
    memset(endpoints, UNTOUCHED, sizeof endpoints);
    CHECK_STATUS(relaykit_router_endpoints(router, endpoints, 2, &count), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK(all_bytes_are(endpoints, sizeof endpoints, UNTOUCHED));
    relaykit_router_free(router);
}

static void nulls_are_refused(void) {
    relaykit_router *router = relayed_router(NULL);
    relaykit_addr relay = addr(RELAY_0);
    relaykit_endpoint_stats endpoints[3];
    relaykit_event event;
    uint64_t deadline_us;
    uint32_t packets;
    size_t count;
    CHECK_INVALID(relaykit_router_poll_transmit(NULL, 0, datagram, 100, &route), "router");
    CHECK_INVALID(relaykit_router_poll_transmit(router, 0, NULL, 100, &route), "datagram");
    CHECK_INVALID(relaykit_router_poll_transmit(router, 0, datagram, 100, NULL), "route");
    CHECK_INVALID(relaykit_router_set_keepalive_payload(NULL, datagram, 1), "router");
    CHECK_INVALID(relaykit_router_set_keepalive_payload(router, NULL, 1), "payload");
    CHECK_INVALID(relaykit_router_next_deadline(NULL, 0, &deadline_us), "router");
    CHECK_INVALID(relaykit_router_next_deadline(router, 0, NULL), "deadline_us");
    CHECK_INVALID(relaykit_router_budget(NULL, 0, &packets), "router");
    CHECK_INVALID(relaykit_router_budget(router, 0, NULL), "packets");
    CHECK_INVALID(relaykit_router_poll_event(NULL, 0, &event), "router");
    CHECK_INVALID(relaykit_router_poll_event(router, 0, NULL), "event");
    CHECK_INVALID(relaykit_router_send_failed(NULL, 0, &relay), "router");
    CHECK_INVALID(relaykit_router_send_failed(router, 0, NULL), "to");
    CHECK_INVALID(relaykit_router_network_changed(NULL, 0), "router");
    CHECK_INVALID(relaykit_router_endpoints(NULL, endpoints, 3, &count), "router");
    CHECK_INVALID(relaykit_router_endpoints(router, NULL, 3, &count), "endpoints");
    CHECK_INVALID(relaykit_router_endpoints(router, endpoints, 3, NULL), "count");
    relaykit_router_free(router);
}

int main(void) {
    RUN(a_keepalive_is_due_at_the_deadline);
    RUN(a_keepalive_carries_a_copy_of_the_games_payload);
    RUN(timers_and_limits_can_be_turned_off);
    RUN(the_budget_runs_out_and_comes_back);
    RUN(an_excess_is_left_out_only_if_asked);
    RUN(a_limit_in_the_config_outranks_that_in_the_details);
    RUN(a_tick_is_split_only_if_reordering_is_allowed);
    RUN(stalled_acknowledgements_move_the_traffic);
    RUN(a_refresh_falls_due_each_minute_and_on_a_new_network);
    RUN(a_dead_relay_is_reported_and_so_is_its_return);
    RUN(silence_is_reported_and_so_is_its_end);
    RUN(statistics_count_each_datagram);
    RUN(endpoints_are_counted_when_they_do_not_fit);
    RUN(nulls_are_refused);
    return 0;
}
