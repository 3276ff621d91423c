/* Giving a router its endpoints and token, and taking them away. */
#include "fixtures.h"

static relaykit_status update_from_sample(relaykit_router *router, const char *name, const char *player_id) {
    static uint8_t json[16384];
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.json", SAMPLES_DIR, name);
    FILE *file = fopen(path, "rb");
    CHECK(file);
    size_t len = fread(json, 1, sizeof json, file);
    CHECK(feof(file));
    fclose(file);
    return relaykit_router_update_json(router, 0, json, len, player_id);
}

static void check_has_the_samples_details(relaykit_router *router) {
    relaykit_endpoint_stats endpoints[3];
    uint8_t datagram[RELAYKIT_MAX_OVERHEAD];
    relaykit_route route;
    size_t count;
    CHECK_OK(relaykit_router_endpoints(router, endpoints, 3, &count));
    CHECK_EQ(count, 3);
    CHECK_ADDR(endpoints[0].addr, RELAY_0);
    CHECK_ADDR(endpoints[1].addr, RELAY_1);
    CHECK_ADDR(endpoints[2].addr, RELAY_2);
    CHECK_OK(relaykit_router_outgoing(router, 0, NULL, 0, datagram, sizeof datagram, &route));
    CHECK_EQ(route.length, 28);
    for (int i = 0; i < 28; i++) CHECK_EQ(datagram[i], 226 + i);
}

static void every_backends_json_gives_the_same_details(void) {
    const char *const samples[] = {"relay-boto3",        "relay-camel-case",       "relay-cli-v2", "relay-one-detail",
                                   "relay-testing-tool", "relay-powershell-utf16", "relay-wire"};
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        relaykit_router *router = new_router(NULL);
        CHECK_OK(update_from_sample(router, samples[i], NULL));
        check_has_the_samples_details(router);
        relaykit_router_free(router);
    }
}

static void the_player_id_chooses_among_players(void) {
    relaykit_router *router = new_router(NULL);
    CHECK_STATUS(update_from_sample(router, "refused-two-players", "player-3"), RELAYKIT_ERROR_INVALID_INPUT);
    CHECK_OK(update_from_sample(router, "refused-two-players", "player-2"));
    check_has_the_samples_details(router);
    relaykit_router_free(router);
}

static void a_bad_update_changes_nothing(void) {
    const char *const samples[] = {"refused-api-error", "refused-bad-token", "refused-no-endpoints",
                                   "refused-two-players"};
    const char *const good[] = {STRANGER, RELAY_0}, *const bad[] = {STRANGER, "192.0.2.1"};
    const relaykit_status refused = RELAYKIT_ERROR_INVALID_INPUT;
    relaykit_router *router = new_router(NULL);
    CHECK_OK(update_from_sample(router, "relay-wire", NULL));
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        CHECK_STATUS(update_from_sample(router, samples[i], NULL), refused);
    }
    CHECK_STATUS(relaykit_router_update_json(router, 0, NULL, 0, NULL), refused);
    CHECK_STATUS(relaykit_router_update(router, 0, NULL, 0, TOKEN_BASE64), refused);
    CHECK_STATUS(relaykit_router_update(router, 0, bad, 2, TOKEN_BASE64), refused);
    CHECK_STATUS(relaykit_router_update(router, 0, good, 2, NULL), refused);
    CHECK_STATUS(relaykit_router_update(router, 0, good, 2, TOKEN_BASE64 "!!!!"), refused);
    CHECK(!strstr(relaykit_last_error(), TOKEN_BASE64));
    check_has_the_samples_details(router);
    relaykit_router_free(router);
}

static void the_limits_are_exact(void) {
    enum { MOST = RELAYKIT_MAX_ENDPOINTS, LONGEST = RELAYKIT_MAX_OVERHEAD / 3 * 4, LARGEST = 1 << 20 };
    static char texts[MOST + 1][32], token[LONGEST + 5], json[LARGEST + 1];
    const char *endpoints[MOST + 1];
    const char answer[] = "{\"Endpoints\":[{\"IpAddress\":\"192.0.2.1\",\"Port\":7001}]}";
    relaykit_router *router = new_router(NULL);
    for (int i = 0; i <= MOST; i++) {
        snprintf(texts[i], sizeof texts[i], "192.0.2.1:%d", 7000 + i);
        endpoints[i] = texts[i];
    }
    memset(token, 'A', LONGEST);
    CHECK_OK(relaykit_router_update(router, 0, endpoints, MOST, token));
    CHECK_EQ(info_of(router).overhead, RELAYKIT_MAX_OVERHEAD);
    CHECK_STATUS(relaykit_router_update(router, 0, endpoints, MOST + 1, token), RELAYKIT_ERROR_INVALID_INPUT);
    CHECK_CONTAINS(relaykit_last_error(), "64");
    strcpy(token + LONGEST, "AA==");
    CHECK_STATUS(relaykit_router_update(router, 0, endpoints, MOST, token), RELAYKIT_ERROR_INVALID_INPUT);
    CHECK_CONTAINS(relaykit_last_error(), "768");

    CHECK_OK(relaykit_router_reset(router));
    memset(json, ' ', sizeof json);
    memcpy(json, answer, sizeof answer - 1);
    CHECK_STATUS(relaykit_router_update_json(router, 0, BYTES(json), LARGEST + 1, NULL), RELAYKIT_ERROR_INVALID_INPUT);
    CHECK_OK(relaykit_router_update_json(router, 0, BYTES(json), LARGEST, NULL));
    relaykit_router_free(router);
}

static void no_token_means_direct_mode_unless_that_is_refused(void) {
    const char *const server = RELAY_0;
    relaykit_router_config config = {.size = sizeof config, .refuse_direct = 1};
    relaykit_router *router = new_router(NULL), *strict = new_router(&config);
    CHECK_OK(update_from_sample(router, "direct-absent", NULL));
    CHECK_OK(update_from_sample(router, "direct-empty", NULL));
    CHECK_OK(relaykit_router_update(router, 0, &server, 1, ""));
    CHECK_OK(relaykit_router_update(router, 0, &server, 1, NULL));
    CHECK_EQ(info_of(router).mode, RELAYKIT_MODE_DIRECT);
    CHECK_EQ(info_of(router).overhead, 0);
    CHECK_ADDR(send_one(router, 0), server);
    CHECK_STATUS(relaykit_router_update(strict, 0, &server, 1, NULL), RELAYKIT_ERROR_DIRECT_REFUSED);
    CHECK_STATUS(update_from_sample(strict, "direct-absent", NULL), RELAYKIT_ERROR_DIRECT_REFUSED);
    relaykit_router_free(router);
    relaykit_router_free(strict);
}

static void a_removed_endpoint_is_heard_for_the_grace_period(void) {
    const char *const other = STRANGER;
    relaykit_router_config config = {.size = sizeof config, .removed_grace_ms = 500};
    relaykit_router *router = relayed_router(&config);
    CHECK_OK(relaykit_router_update(router, SECOND, &other, 1, TOKEN_BASE64));
    CHECK_OK(hear_from(router, SECOND + 499 * MS, addr(RELAY_1)));
    CHECK_STATUS(hear_from(router, SECOND + 501 * MS, addr(RELAY_1)), RELAYKIT_FOREIGN);
    relaykit_router_free(router);
}

static void the_canonical_address_lasts_until_a_reset(void) {
    const char *const other = STRANGER;
    relaykit_info info = RELAYKIT_INIT(relaykit_info);
    relaykit_router *router = relayed_router(NULL);
    send_one(router, 0);
    CHECK_OK(relaykit_router_update(router, 0, &other, 1, TOKEN_BASE64));
    CHECK_ADDR(info_of(router).server, RELAY_0);
    CHECK_OK(relaykit_router_reset(router));
    CHECK_STATUS(relaykit_router_info(router, &info), RELAYKIT_ERROR_NO_DETAILS);
    CHECK_EQ(stats_of(router).packets_sent, 0);
    CHECK_OK(relaykit_router_update(router, 0, &other, 1, TOKEN_BASE64));
    CHECK_ADDR(info_of(router).server, other);
    relaykit_router_free(router);
}

static void nulls_are_refused(void) {
    const char *const endpoints[] = {RELAY_0, NULL};
    relaykit_router *router = new_router(NULL);
    CHECK_INVALID(relaykit_router_update(NULL, 0, endpoints, 1, TOKEN_BASE64), "router");
    CHECK_INVALID(relaykit_router_update(router, 0, NULL, 1, TOKEN_BASE64), "endpoints");
    CHECK_INVALID(relaykit_router_update(router, 0, endpoints, 2, TOKEN_BASE64), "endpoint");
    CHECK_INVALID(relaykit_router_update_json(NULL, 0, BYTES("{}"), 2, NULL), "router");
    CHECK_INVALID(relaykit_router_update_json(router, 0, NULL, 2, NULL), "json");
    CHECK_INVALID(relaykit_router_reset(NULL), "router");
    relaykit_router_free(router);
}

int main(void) {
    RUN(every_backends_json_gives_the_same_details);
    RUN(the_player_id_chooses_among_players);
    RUN(a_bad_update_changes_nothing);
    RUN(the_limits_are_exact);
    RUN(no_token_means_direct_mode_unless_that_is_refused);
    RUN(a_removed_endpoint_is_heard_for_the_grace_period);
    RUN(the_canonical_address_lasts_until_a_reset);
    RUN(nulls_are_refused);
    return 0;
}
