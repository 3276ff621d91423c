/* Locations and pings. Only lists of loopback beacons are ever measured. */
#include "fixtures.h"
#include "platform.h"

static const relaykit_ping_config patient = {.size = sizeof patient, .samples = 1, .deadline_ms = 60000};
static relaykit_ping_result results[2];
static size_t count;

static relaykit_locations *list_of(const char *name, relaykit_addr beacon) {
    const relaykit_location location = {.name = name, .host = "127.0.0.1", .port = beacon.port};
    relaykit_locations *locations;
    CHECK_OK(relaykit_locations_new(&locations));
    CHECK_OK(relaykit_locations_add(locations, &location, 1));
    return locations;
}

static size_t count_of(relaykit_locations *locations) {
    size_t listed;
    CHECK_OK(relaykit_locations_count(locations, &listed));
    return listed;
}

/* An empty datagram ends it. */
static void echo(void *beacon) {
    uint8_t probe[1500];
    relaykit_addr from;
    size_t len;
    while ((len = udp_receive(*(udp_socket *)beacon, &from, probe, sizeof probe)) > 0) {
        udp_send(*(udp_socket *)beacon, &from, probe, len);
    }
}

static void lists_grow_and_shrink_and_survive_bad_input(void) {
    const char json[] = "{\"Locations\":[{\"LocationName\":\"lab\","
                        "\"PingBeacon\":{\"UDPEndpoint\":{\"Domain\":\"127.0.0.1\",\"Port\":7770}}}]}";
    const char *const names[] = {"lab", "us-west-2", "nowhere"};
    relaykit_locations *locations;
    CHECK_OK(relaykit_locations_new(&locations));
    CHECK_OK(relaykit_locations_add_json(locations, BYTES(json), sizeof json - 1));
    CHECK_STATUS(relaykit_locations_add_json(locations, BYTES(json), 20), RELAYKIT_ERROR_INVALID_INPUT);
    CHECK_EQ(count_of(locations), 1);
    CHECK_OK(relaykit_locations_add_aws(locations));
    CHECK_STATUS(relaykit_locations_keep_only(locations, names, 3), RELAYKIT_ERROR_INVALID_INPUT);
    CHECK(count_of(locations) > 2);
    CHECK_OK(relaykit_locations_keep_only(locations, names, 2));
    CHECK_EQ(count_of(locations), 2);
    CHECK_OK(relaykit_locations_set_tcp_fallback(locations, "lab", "127.0.0.1", 443));
    CHECK_STATUS(relaykit_locations_set_tcp_fallback(locations, "nowhere", "127.0.0.1", 443),
                 RELAYKIT_ERROR_INVALID_INPUT);
    relaykit_locations_free(locations);
}

static void an_unusable_location_is_skipped_and_reported(void) {
    const char json[] = "[{\"LocationName\":\"a\",\"Domain\":\"127.0.0.1\",\"Port\":1},{\"LocationName\":\"\"}]";
    char text[11];
    relaykit_locations *locations;
    CHECK_OK(relaykit_locations_new(&locations));
    CHECK_OK(relaykit_locations_add_json(locations, BYTES(json), sizeof json));
    CHECK_OK(relaykit_locations_skipped(locations, 0, text, sizeof text));
    CHECK_STR(text, "location 2");
    CHECK_STATUS(relaykit_locations_skipped(locations, 1, text, sizeof text), RELAYKIT_NONE);
    CHECK_STATUS(relaykit_locations_skipped(locations, 0, text, 0), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    relaykit_locations_free(locations);
}

static void an_echo_is_measured_blocking_or_not(void) {
    relaykit_addr beacon_addr;
    udp_socket beacon = udp_open(&beacon_addr);
    relaykit_locations *locations = list_of("near", beacon_addr);
    relaykit_ping *ping;
    test_thread thread;
    thread_start(&thread, echo, &beacon);
    CHECK_OK(relaykit_ping_measure(locations, &patient, results, 2, &count));
    CHECK_EQ(count, 1);
    CHECK_STR(results[0].location, "near");
    CHECK_EQ(results[0].outcome, RELAYKIT_PING_MEASURED);
    CHECK_EQ(results[0].method, RELAYKIT_PING_METHOD_UDP);
    CHECK(results[0].latency_us != RELAYKIT_NO_LATENCY);

    CHECK_OK(relaykit_ping_start(locations, &patient, &ping));
    relaykit_locations_free(locations);
    CHECK_OK(relaykit_ping_wait(ping));
    count = 0;
    CHECK_STATUS(relaykit_ping_results(ping, NULL, 0, &count), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_EQ(count, 1);
    CHECK_OK(relaykit_ping_results(ping, &results[1], 1, &count));
    CHECK(count == 1 && results[1].is_final && results[1].outcome == RELAYKIT_PING_MEASURED);
    relaykit_ping_free(ping);
    udp_send(beacon, &beacon_addr, BYTES(""), 0);
    thread_join(&thread);
    udp_close(beacon);
}

static void a_silent_beacon_has_no_latency(void) {
    relaykit_addr beacon_addr;
    udp_socket beacon = udp_open(&beacon_addr);
    relaykit_locations *locations = list_of("silent", beacon_addr);
    relaykit_ping *ping;
    CHECK_OK(relaykit_ping_start(locations, &patient, &ping));
    CHECK_STATUS(relaykit_ping_poll(ping), RELAYKIT_NONE);
    CHECK_OK(relaykit_ping_cancel(ping));
    CHECK_OK(relaykit_ping_wait(ping));
    CHECK_OK(relaykit_ping_poll(ping));
    CHECK_OK(relaykit_ping_results(ping, results, 2, &count));
    CHECK_EQ(results[0].outcome, RELAYKIT_PING_CANCELLED);
    CHECK(results[0].latency_us == RELAYKIT_NO_LATENCY);
    CHECK_INVALID(relaykit_ping_results(ping, NULL, 2, &count), "results");
    CHECK_INVALID(relaykit_ping_results(ping, results, 2, NULL), "count");
    CHECK_INVALID(relaykit_ping_start(locations, NULL, NULL), "out");
    count = 0;
    CHECK_STATUS(relaykit_ping_measure(locations, &patient, results, 0, &count), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_EQ(count, 1);
    CHECK_INVALID(relaykit_ping_measure(locations, NULL, NULL, 2, &count), "results");
    CHECK_INVALID(relaykit_ping_measure(locations, NULL, results, 2, NULL), "count");
    relaykit_ping_free(ping);
    relaykit_locations_free(locations);
    udp_close(beacon);
}

static void only_latencies_become_json(void) {
    const relaykit_ping_result two[] = {{.location = "near", .outcome = RELAYKIT_PING_MEASURED, .latency_us = 12000},
                                        {.location = "silent", .outcome = RELAYKIT_PING_NO_REPLY}};
    const char expected[] = "{\"near\":12}";
    char json[256];
    size_t length;
    CHECK_STATUS(relaykit_ping_latency_in_ms_json(two, 2, json, sizeof expected - 1, &length),
                 RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_EQ(length, sizeof expected - 1);
    CHECK_OK(relaykit_ping_latency_in_ms_json(two, 2, json, sizeof expected, NULL));
    CHECK_STR(json, expected);
    CHECK_STATUS(relaykit_ping_player_latencies_json(two, 2, "me", NULL, 0, &length), RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(relaykit_ping_player_latencies_json(two, 2, "me", json, length + 1, NULL));
    CHECK(strstr(json, "\"me\"") && strstr(json, "\"near\"") && !strstr(json, "silent"));
    CHECK_INVALID(relaykit_ping_player_latencies_json(two, 2, NULL, json, sizeof json, NULL), "player_id");
    CHECK_INVALID(relaykit_ping_latency_in_ms_json(NULL, 2, json, sizeof json, NULL), "results");
    CHECK_INVALID(relaykit_ping_latency_in_ms_json(two, 2, NULL, sizeof json, NULL), "out");
}

static void nulls_are_refused(void) {
    const relaykit_ping_config pointer_sized = {.size = sizeof(&pointer_sized)};
    const relaykit_location nameless = {.host = "127.0.0.1", .port = 1};
    const relaykit_location unzeroed = {.name = "a", .host = "127.0.0.1", .port = 1, .reserved = {[6] = 1}};
    relaykit_locations *locations;
    relaykit_ping *ping;
    CHECK_INVALID(relaykit_locations_new(NULL), "out");
    CHECK_OK(relaykit_locations_new(&locations));
    CHECK_INVALID(relaykit_locations_add(locations, NULL, 1), "NULL");
    CHECK_INVALID(relaykit_locations_add(locations, &nameless, 1), "name");
    CHECK_INVALID(relaykit_locations_add(locations, &unzeroed, 1), "reserved");
    CHECK_INVALID(relaykit_locations_add_json(locations, NULL, 1), "json");
    CHECK_INVALID(relaykit_locations_add_aws(NULL), "locations");
    CHECK_INVALID(relaykit_locations_keep_only(locations, NULL, 1), "names");
    CHECK_INVALID(relaykit_locations_set_tcp_fallback(locations, NULL, "127.0.0.1", 1), "name");
    CHECK_INVALID(relaykit_locations_count(locations, NULL), "count");
    CHECK_INVALID(relaykit_ping_measure(NULL, NULL, results, 2, &count), "locations");
    CHECK_INVALID(relaykit_ping_start(NULL, NULL, &ping), "locations");
    CHECK_INVALID(relaykit_ping_start(locations, &pointer_sized, &ping), "pointer");
    CHECK_INVALID(relaykit_ping_poll(NULL), "ping");
    CHECK_INVALID(relaykit_ping_wait(NULL), "ping");
    CHECK_INVALID(relaykit_ping_cancel(NULL), "ping");
    CHECK_INVALID(relaykit_ping_results(NULL, results, 2, &count), "ping");
    relaykit_ping_free(NULL);
    relaykit_locations_free(NULL);
    relaykit_locations_free(locations);
}

int main(void) {
    RUN(lists_grow_and_shrink_and_survive_bad_input);
    RUN(an_unusable_location_is_skipped_and_reported);
    RUN(an_echo_is_measured_blocking_or_not);
    RUN(a_silent_beacon_has_no_latency);
    RUN(only_latencies_become_json);
    RUN(nulls_are_refused);
    return 0;
}
