/* Policies and the log, and what happens when their callbacks call back in. */
#include "fixtures.h"

typedef struct record {
    uint32_t choice, count, replied, failed;
    uint64_t now_us, healthy;
    relaykit_addr last_endpoint;
    int resets, destroyed, lines, warnings;
} record;

static uint32_t pick(void *user, uint64_t now_us, uint32_t count, uint64_t healthy) {
    record *seen = user;
    CHECK_EQ(count, seen->count);
    seen->now_us = now_us;
    seen->healthy = healthy;
    return seen->choice;
}

static uint32_t pick_last(void *user, uint64_t now_us, uint32_t count, uint64_t healthy) {
    (void)user, (void)now_us, (void)healthy;
    return count - 1;
}

static void set_endpoints(void *user, uint64_t now_us, const relaykit_addr *endpoints, uint32_t count) {
    record *seen = user;
    seen->now_us = now_us;
    seen->count = count;
    seen->last_endpoint = endpoints[count - 1];
}

static void on_reply(void *user, uint64_t now_us, uint32_t endpoint) {
    record *seen = user;
    seen->now_us = now_us;
    seen->replied = endpoint;
}

static void on_send_failed(void *user, uint64_t now_us, uint32_t endpoint) {
    record *seen = user;
    seen->now_us = now_us;
    seen->failed = endpoint;
}

static void reset(void *user, uint64_t now_us) {
    record *seen = user;
    seen->now_us = now_us;
    seen->resets++;
}

static void destroy(void *user) {
    ((record *)user)->destroyed++;
}

static void log_line(void *user, uint32_t level, const char *line) {
    record *seen = user;
    CHECK(*line && !strstr(line, TOKEN) && !strstr(line, TOKEN_BASE64));
    seen->lines++;
    seen->warnings += level == RELAYKIT_LOG_WARNING;
}

static relaykit_policy recording_policy(record *seen) {
    relaykit_policy policy = {sizeof policy, 0, seen, pick, set_endpoints, on_reply, on_send_failed, reset, destroy};
    return policy;
}

static void built_in_policies_swap_in_mid_match(void) {
    relaykit_router *router = router_with_policy(RELAYKIT_POLICY_FALLBACK);
    CHECK_INVALID(relaykit_router_set_policy(router, 0, 99), "policy");
    CHECK(same_addr(send_one(router, 0), send_one(router, 0)));
    CHECK_OK(relaykit_router_set_policy(router, 0, RELAYKIT_POLICY_ROTATION));
    CHECK(!same_addr(send_one(router, 0), send_one(router, 0)));
    CHECK_OK(relaykit_router_set_policy(router, 0, RELAYKIT_POLICY_ADAPTIVE));
    CHECK_OK(hear_from(router, 0, send_one(router, 0)));
    relaykit_router_free(router);
}

static void a_custom_policy_hears_everything(void) {
    record seen = {.choice = 1};
    relaykit_policy policy = recording_policy(&seen);
    relaykit_router *router = relayed_router(NULL);
    relaykit_addr relay = addr(RELAY_1);
    CHECK_OK(relaykit_router_set_custom_policy(router, 1, &policy));
    memset(&policy, UNTOUCHED, sizeof policy);
    CHECK(seen.now_us == 1 && seen.count == 3);
    CHECK_ADDR(seen.last_endpoint, RELAY_2);
    CHECK_ADDR(send_one(router, 2), RELAY_1);
    CHECK(seen.now_us == 2 && seen.healthy == 7);
    CHECK_OK(hear_from(router, 3, addr(RELAY_2)));
    CHECK(seen.now_us == 3 && seen.replied == 2);
    CHECK_OK(relaykit_router_send_failed(router, 4, &relay));
    CHECK(seen.now_us == 4 && seen.failed == 1);
    CHECK_OK(relaykit_router_network_changed(router, 5));
    CHECK(seen.now_us == 5 && seen.resets == 1);
    relaykit_router_free(router);
}

static void a_policy_is_destroyed_once_and_only_if_it_was_taken(void) {
    record first = {0}, second = {0};
    relaykit_policy policy = recording_policy(&first);
    relaykit_router *router = relayed_router(NULL);
    CHECK_OK(relaykit_router_set_custom_policy(router, 0, &policy));
    policy = recording_policy(&second);
    CHECK_OK(relaykit_router_set_custom_policy(router, 0, &policy));
    policy.pick = NULL;
    CHECK_INVALID(relaykit_router_set_custom_policy(router, 0, &policy), "pick");
    CHECK(first.destroyed == 1 && second.destroyed == 0);
    relaykit_router_free(router);
    CHECK(first.destroyed == 1 && second.destroyed == 1);
}

static void a_longer_policy_works_and_a_shorter_is_refused(void) {
    record seen = {0};
    relaykit_router *router = relayed_router(NULL);
    relaykit_policy shorter = recording_policy(&seen);
    struct {
        relaykit_policy known;
        void (*newer)(void *user);
    } longer = {{.size = sizeof longer, .pick = pick_last}, NULL};
    shorter.size = offsetof(relaykit_policy, set_endpoints);
    CHECK_INVALID(relaykit_router_set_custom_policy(router, 0, &shorter), "relaykit_policy.size");
    CHECK_OK(relaykit_router_set_custom_policy(router, 0, &longer.known));
    CHECK_ADDR(send_one(router, 0), RELAY_2);
    CHECK(seen.count == 0 && seen.destroyed == 0);
    longer.newer = destroy;
    CHECK_INVALID(relaykit_router_set_custom_policy(router, 0, &longer.known), "older library");
    relaykit_router_free(router);
}

static void a_pick_out_of_range_is_survived_and_logged(void) {
    record seen = {.choice = UINT32_MAX};
    relaykit_policy policy = recording_policy(&seen);
    relaykit_router *router = relayed_router(NULL);
    CHECK_OK(relaykit_router_set_log(router, log_line, &seen));
    CHECK_OK(relaykit_router_set_custom_policy(router, 0, &policy));
    for (int i = 0; i < 10; i++) CHECK_OK(hear_from(router, 0, send_one(router, 0)));
    CHECK_EQ(seen.warnings, 1);
    relaykit_router_free(router);
}

static void a_removed_log_is_not_called_again(void) {
    record seen = {0};
    relaykit_router *router = new_router(NULL);
    CHECK_OK(relaykit_router_set_log(router, log_line, &seen));
    give_relays(router, 0);
    CHECK_EQ(seen.lines, 2); /* The update, and the new state. */
    CHECK_OK(relaykit_router_set_log(router, NULL, NULL));
    give_relays(router, 0);
    CHECK_EQ(seen.lines, 2);
    relaykit_router_free(router);
}

static int reentries;

static void reenter(void *user) {
    const char *const relay = RELAY_0;
    relaykit_router *router = user;
    relaykit_stats stats = RELAYKIT_INIT(relaykit_stats);
    CHECK_STATUS(relaykit_router_stats(router, &stats), RELAYKIT_ERROR_REENTRANT);
    CHECK_STATUS(relaykit_router_update(router, 0, &relay, 1, NULL), RELAYKIT_ERROR_REENTRANT);
    CHECK_STATUS(relaykit_router_set_log(router, NULL, NULL), RELAYKIT_ERROR_REENTRANT);
    CHECK_STATUS(relaykit_router_set_policy(router, 0, RELAYKIT_POLICY_FALLBACK), RELAYKIT_ERROR_REENTRANT);
    CHECK_STATUS(relaykit_router_start_refresh(router, 0, reenter, router), RELAYKIT_ERROR_REENTRANT);
    CHECK_STATUS(relaykit_router_stop_refresh(router), RELAYKIT_ERROR_REENTRANT);
    /* Ignored, since the call that we are inside still uses the router. */
    relaykit_router_free(router);
    reentries++;
}

static void reentering_log(void *user, uint32_t level, const char *line) {
    (void)level, (void)line;
    reenter(user);
}

static uint32_t reentering_pick(void *user, uint64_t now_us, uint32_t count, uint64_t healthy) {
    reenter(user);
    return pick_last(user, now_us, count, healthy);
}

static void calling_back_in_is_an_error_and_not_a_deadlock(void) {
    relaykit_router *router = new_router(NULL);
    relaykit_policy policy = {.size = sizeof policy, .user = router, .pick = reentering_pick};
    CHECK_OK(relaykit_router_set_custom_policy(router, 0, &policy));
    CHECK_OK(relaykit_router_set_log(router, reentering_log, router));
    give_relays(router, 0);
    CHECK_ADDR(send_one(router, 0), RELAY_2);
    CHECK_EQ(reentries, 3); /* Two log lines, and the pick. */
    CHECK_EQ(info_of(router).mode, RELAYKIT_MODE_RELAYED);
    relaykit_router_free(router);
}

static void nulls_are_refused(void) {
    relaykit_policy policy = {.size = sizeof policy, .pick = pick_last};
    relaykit_router *router = new_router(NULL);
    CHECK_INVALID(relaykit_router_set_policy(NULL, 0, RELAYKIT_POLICY_FALLBACK), "router");
    CHECK_INVALID(relaykit_router_set_custom_policy(NULL, 0, &policy), "router");
    CHECK_INVALID(relaykit_router_set_custom_policy(router, 0, NULL), "policy");
    CHECK_INVALID(relaykit_router_set_log(NULL, log_line, NULL), "router");
    relaykit_router_free(router);
}

int main(void) {
    RUN(built_in_policies_swap_in_mid_match);
    RUN(a_custom_policy_hears_everything);
    RUN(a_policy_is_destroyed_once_and_only_if_it_was_taken);
    RUN(a_longer_policy_works_and_a_shorter_is_refused);
    RUN(a_pick_out_of_range_is_survived_and_logged);
    RUN(a_removed_log_is_not_called_again);
    RUN(calling_back_in_is_an_error_and_not_a_deadlock);
    RUN(nulls_are_refused);
    return 0;
}
