/* The config, and structs from callers that were compiled against an older or a newer header. */
#include "fixtures.h"

static void check_refused(const relaykit_router_config *config, const char *culprit) {
    relaykit_router *existing = new_router(NULL), *router = existing;
    CHECK_INVALID(relaykit_router_new(config, &router), culprit);
    CHECK(router == NULL);
    relaykit_router_free(existing);
}

static uint32_t max_payload_with(const relaykit_router_config *config) {
    relaykit_router *router = relayed_router(config);
    uint32_t max_payload = info_of(router).max_payload;
    relaykit_router_free(router);
    return max_payload;
}

static void null_and_zeros_mean_the_defaults(void) {
    relaykit_router_config config = {0};
    CHECK_EQ(max_payload_with(NULL), 1500 - 28 - TOKEN_LEN);
    CHECK_EQ(max_payload_with(&config), max_payload_with(NULL));
    config = RELAYKIT_INIT(relaykit_router_config);
    CHECK_EQ(config.size, sizeof config);
    CHECK_EQ(max_payload_with(&config), max_payload_with(NULL));
}

static void the_last_setting_arrives(void) {
    relaykit_router_config config = {.size = sizeof config, .server = addr(STRANGER)};
    relaykit_router *router = relayed_router(&config);
    CHECK_ADDR(info_of(router).server, STRANGER);
    relaykit_router_free(router);
}

static void bad_settings_are_refused_by_name(void) {
    const uint32_t size = sizeof(relaykit_router_config);
    check_refused(&(relaykit_router_config){.mtu = 1200}, "size");
    check_refused(&(relaykit_router_config){.size = size - 1}, "size");
    check_refused(&(relaykit_router_config){.size = 0xcdcdcdcc}, "size");
    check_refused(&(relaykit_router_config){.size = size, .policy = 99}, "policy");
    check_refused(&(relaykit_router_config){.size = size, .mtu = 575}, "mtu");
    check_refused(&(relaykit_router_config){.size = size, .mtu = 65536}, "mtu");
    check_refused(&(relaykit_router_config){.size = size, .rate_limit = 10001}, "rate_limit");
    check_refused(&(relaykit_router_config){.size = size, .rotation_threshold_percent = 101}, "rotation_threshold");
}

static void a_shorter_config_is_not_read_past_its_end(void) {
    relaykit_router_config config;
    memset(&config, UNTOUCHED, sizeof config);
    memset(&config, 0, offsetof(relaykit_router_config, rate_limit));
    config.size = offsetof(relaykit_router_config, rate_limit);
    config.mtu = 1200;
    CHECK_EQ(max_payload_with(&config), 1200 - 28 - TOKEN_LEN);
}

static void a_longer_config_works_until_it_sets_an_unknown_field(void) {
    struct {
        relaykit_router_config known;
        uint32_t newer;
    } config = {{.size = sizeof config, .mtu = 1200}, 0};
    CHECK_EQ(max_payload_with(&config.known), 1200 - 28 - TOKEN_LEN);
    config.newer = 1;
    check_refused(&config.known, "older library");
}

static void shorter_results_are_not_written_past_their_end(void) {
    relaykit_router *router = relayed_router(NULL);
    relaykit_info info;
    relaykit_stats stats;
    memset(&info, UNTOUCHED, sizeof info);
    memset(&stats, UNTOUCHED, sizeof stats);
    info.size = offsetof(relaykit_info, server);
    stats.size = offsetof(relaykit_stats, bytes_sent);
    send_one(router, 0);
    CHECK_OK(relaykit_router_info(router, &info));
    CHECK_OK(relaykit_router_stats(router, &stats));
    CHECK_EQ(info.mode, RELAYKIT_MODE_RELAYED);
    CHECK_EQ(stats.packets_sent, 1);
    CHECK(all_bytes_are(&info.server, sizeof info - info.size, UNTOUCHED));
    CHECK(all_bytes_are(&stats.bytes_sent, sizeof stats - stats.size, UNTOUCHED));
    relaykit_router_free(router);
}

static void longer_results_get_zeros_in_unknown_fields(void) {
    relaykit_router *router = relayed_router(NULL);
    struct {
        relaykit_info known;
        uint32_t newer;
    } info = {{.size = sizeof info}, 1};
    struct {
        relaykit_stats known;
        uint64_t newer;
    } stats = {{.size = sizeof stats}, 1};
    CHECK_OK(relaykit_router_info(router, &info.known));
    CHECK_OK(relaykit_router_stats(router, &stats.known));
    CHECK_EQ(info.known.overhead, TOKEN_LEN);
    CHECK_EQ(info.known.size, sizeof info);
    CHECK_EQ(info.newer, 0);
    CHECK_EQ(stats.newer, 0);
    relaykit_router_free(router);
}

static void nulls_and_unset_sizes_are_refused(void) {
    relaykit_router *router = relayed_router(NULL);
    relaykit_info info = {0};
    relaykit_stats stats = {0};
    CHECK_INVALID(relaykit_router_new(NULL, NULL), "out");
    CHECK_INVALID(relaykit_router_info(NULL, &info), "router");
    CHECK_INVALID(relaykit_router_info(router, NULL), "info");
    CHECK_INVALID(relaykit_router_info(router, &info), "size");
    CHECK_INVALID(relaykit_router_stats(NULL, &stats), "router");
    CHECK_INVALID(relaykit_router_stats(router, NULL), "stats");
    CHECK_INVALID(relaykit_router_stats(router, &stats), "size");
    relaykit_router_free(router);
    relaykit_router_free(NULL);
}

int main(void) {
    RUN(null_and_zeros_mean_the_defaults);
    RUN(the_last_setting_arrives);
    RUN(bad_settings_are_refused_by_name);
    RUN(a_shorter_config_is_not_read_past_its_end);
    RUN(a_longer_config_works_until_it_sets_an_unknown_field);
    RUN(shorter_results_are_not_written_past_their_end);
    RUN(longer_results_get_zeros_in_unknown_fields);
    RUN(nulls_and_unset_sizes_are_refused);
    return 0;
}
