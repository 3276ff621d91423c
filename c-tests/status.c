/* The status, the names and closing. */
#include "fixtures.h"

static relaykit_connection_status status_at(relaykit_router *router, uint64_t now_us) {
    relaykit_connection_status status = RELAYKIT_INIT(relaykit_connection_status);
    CHECK_OK(relaykit_router_status(router, now_us, &status));
    return status;
}

static void a_match_goes_through_every_state(void) {
    relaykit_router *router = relayed_router(NULL);
    CHECK_EQ(status_at(router, 0).state, RELAYKIT_STATE_CONNECTING);
    send_one(router, 0);
    CHECK_OK(hear_from(router, MS, addr(RELAY_0)));
    const relaykit_connection_status status = status_at(router, MS);
    CHECK(status.state == RELAYKIT_STATE_CONNECTED && status.reason == RELAYKIT_REASON_NONE && !status.measured);
    CHECK_EQ(status.max_payload, info_of(router).max_payload);
    CHECK_ADDR(status.relay, RELAY_0);

    uint64_t now_us = MS;
    for (; now_us < 10000 * MS; now_us += 20 * MS) send_one(router, now_us);
    const relaykit_event event = find_event(router, now_us, RELAYKIT_EVENT_STATE_CHANGED);
    CHECK(event.state == RELAYKIT_STATE_RECONNECTING && event.reason == RELAYKIT_REASON_NO_LONGER_ANSWERED);

    CHECK_OK(relaykit_router_close(router, now_us));
    CHECK_EQ(status_at(router, now_us).state, RELAYKIT_STATE_CLOSED);
    CHECK_OK(relaykit_router_reset(router));
    CHECK_EQ(status_at(router, now_us).state, RELAYKIT_STATE_NO_DETAILS);
    relaykit_router_free(router);
}

static void the_released_switch_for_state_events_changes_nothing(void) {
    for (uint32_t on = 0; on <= 1; on++) {
        const relaykit_router_config config = {.size = sizeof config, .state_events = on};
        relaykit_router *router = relayed_router(&config);
        CHECK_EQ(find_event(router, 0, RELAYKIT_EVENT_STATE_CHANGED).state, RELAYKIT_STATE_CONNECTING);
        relaykit_router_free(router);
    }
}

static void bad_arguments_are_refused(void) {
    relaykit_router *router = new_router(NULL);
    relaykit_connection_status status = {0};
    CHECK_INVALID(relaykit_router_status(router, 0, &status), "size");
    CHECK_STATUS(relaykit_router_status(router, 0, NULL), RELAYKIT_ERROR_INVALID_ARGUMENT);
    CHECK_INVALID(relaykit_router_status(NULL, 0, &status), "router");
    CHECK_INVALID(relaykit_router_close(NULL, 0), "router");
    relaykit_router_free(router);
}

static void everything_has_a_name(void) {
    for (uint32_t number = 0; number < 200; number++) {
        const int is_reason = number <= RELAYKIT_CLOSE_KICKED ||
                              (number >= RELAYKIT_REASON_NEVER_ANSWERED && number <= RELAYKIT_REASON_SEAT_ENDED);
        CHECK_CONTAINS(relaykit_reason_name(number), is_reason ? "RELAYKIT_" : "unknown reason");
        CHECK_CONTAINS(relaykit_state_name(number), number <= RELAYKIT_STATE_CLOSED ? "_STATE_" : "unknown state");
        const int is_event = number >= 1 && number <= RELAYKIT_EVENT_STATE_CHANGED;
        CHECK_CONTAINS(relaykit_event_name(number), is_event ? "RELAYKIT_EVENT_" : "unknown event");
    }
    CHECK_STR(relaykit_reason_name(RELAYKIT_CLOSE_KICKED), "RELAYKIT_CLOSE_KICKED");
}

int main(void) {
    RUN(a_match_goes_through_every_state);
    RUN(the_released_switch_for_state_events_changes_nothing);
    RUN(bad_arguments_are_refused);
    RUN(everything_has_a_name);
    return 0;
}
