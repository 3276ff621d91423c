/* The version, status names, the last error and the clock. */
#include "fixtures.h"
#include "platform.h"

static void the_library_and_the_header_are_one_release(void) {
    char parts[32];
    snprintf(parts, sizeof parts, "%d.%d.%d", RELAYKIT_VERSION_MAJOR, RELAYKIT_VERSION_MINOR, RELAYKIT_VERSION_PATCH);
    CHECK_STR(relaykit_version(), RELAYKIT_VERSION);
    CHECK_CONTAINS(relaykit_version(), parts);
}

#define CHECK_NAME(status) CHECK_STR(relaykit_status_name(status), #status)

static void statuses_have_their_names(void) {
    CHECK_NAME(RELAYKIT_OK);
    CHECK_NAME(RELAYKIT_NONE);
    CHECK_NAME(RELAYKIT_FOREIGN);
    CHECK_NAME(RELAYKIT_ERROR_INVALID_ARGUMENT);
    CHECK_NAME(RELAYKIT_ERROR_INVALID_INPUT);
    CHECK_NAME(RELAYKIT_ERROR_BUFFER_TOO_SMALL);
    CHECK_NAME(RELAYKIT_ERROR_PAYLOAD_TOO_LARGE);
    CHECK_NAME(RELAYKIT_ERROR_NO_DETAILS);
    CHECK_NAME(RELAYKIT_ERROR_DIRECT_REFUSED);
    CHECK_NAME(RELAYKIT_ERROR_REENTRANT);
    CHECK_NAME(RELAYKIT_ERROR_SYSTEM);
    CHECK_NAME(RELAYKIT_ERROR_PANIC);
    CHECK_NAME(RELAYKIT_ERROR_OVER_LIMIT);
    CHECK_NAME(RELAYKIT_ERROR_CLOSED);
    CHECK_NAME(RELAYKIT_ERROR_NOT_DRAINED);
    CHECK_STR(relaykit_status_name(INT32_MIN), "unknown status");
}

static void fail_with(const char *text) {
    relaykit_addr out;
    CHECK_STATUS(relaykit_addr_parse(text, &out), RELAYKIT_ERROR_INVALID_INPUT);
}

static void fail_on_another_thread(void *unused) {
    (void)unused;
    CHECK_STR(relaykit_last_error(), "");
    fail_with("theirs");
    CHECK_CONTAINS(relaykit_last_error(), "theirs");
}

static void the_last_error_outlives_successes_and_other_threads(void) {
    test_thread thread;
    fail_with("mine");
    const char *error = relaykit_last_error();
    addr(RELAY_0);
    thread_start(&thread, fail_on_another_thread, NULL);
    thread_join(&thread);
    CHECK_CONTAINS(error, "mine");
}

static void the_last_error_is_copied_as_snprintf_would(void) {
    char copy[512];
    fail_with("nonsense");
    size_t len = strlen(relaykit_last_error());
    CHECK_EQ(relaykit_last_error_copy(NULL, 0), len);
    CHECK_EQ(relaykit_last_error_copy(NULL, sizeof copy), len);
    for (size_t capacity = 0; capacity <= len + 1; capacity++) {
        memset(copy, UNTOUCHED, sizeof copy);
        CHECK_EQ(relaykit_last_error_copy(copy, capacity), len);
        CHECK(all_bytes_are(copy + capacity, sizeof copy - capacity, UNTOUCHED));
        if (capacity > 0) CHECK_EQ(strlen(copy), capacity - 1);
    }
    CHECK_STR(copy, relaykit_last_error());
}

static void a_huge_input_gives_a_short_error(void) {
    static char text[100000];
    memset(text, 'x', sizeof text - 1);
    fail_with(text);
    CHECK(strlen(relaykit_last_error()) < 512);
}

static void the_clock_counts_microseconds(void) {
    uint64_t before_us = relaykit_now_us();
    sleep_ms(40);
    uint64_t elapsed_us = relaykit_now_us() - before_us;
    CHECK(elapsed_us >= 20 * MS && elapsed_us < 20 * SECOND);
}

int main(void) {
    RUN(the_library_and_the_header_are_one_release);
    RUN(statuses_have_their_names);
    RUN(the_last_error_outlives_successes_and_other_threads);
    RUN(the_last_error_is_copied_as_snprintf_would);
    RUN(a_huge_input_gives_a_short_error);
    RUN(the_clock_counts_microseconds);
    return 0;
}
