/* The library is a guest in the engine's process: it leaves nothing behind, and puts up with the host's habits. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "relay.h"

#define MAX_DESCRIPTORS 256

/* It never answers by itself, so a measurement of it goes on until it is freed. */
static test_relay relay;

/* One of each handle. Those that the system refused are NULL. */
typedef struct handles {
    relaykit_router *router;
    relaykit_socket *managed;
    relaykit_forwarder *forwarder;
    relaykit_ping *ping;
} handles;

static void never_due(void *user) {
    (void)user;
}

static void check_made_or_refused(relaykit_status status) {
    if (status != RELAYKIT_OK) CHECK_STATUS(status, RELAYKIT_ERROR_SYSTEM);
}

static handles open_all(void) {
    const relaykit_ping_config config = {.size = sizeof config, .deadline_ms = 60000};
    const relaykit_location location = {.name = "here", .host = "127.0.0.1", .port = relay.addr.port};
    relaykit_locations *locations;
    handles all = {.router = router_for(&relay)};
    CHECK_OK(relaykit_router_start_refresh(all.router, 0, never_due, NULL));
    check_made_or_refused(relaykit_socket_new(all.router, NULL, &all.managed));
    check_made_or_refused(relaykit_forwarder_new(all.router, NULL, &all.forwarder));
    CHECK_OK(relaykit_locations_new(&locations));
    CHECK_OK(relaykit_locations_add(locations, &location, 1));
    check_made_or_refused(relaykit_ping_start(locations, &config, &all.ping));
    relaykit_locations_free(locations);
    return all;
}

/* Returns once the measurement has its socket too. */
static handles run_all(void) {
    uint8_t probe[1500];
    while (is_readable(relay.udp, 0)) udp_receive(relay.udp, &relay.client, probe, sizeof probe);
    handles all = open_all();
    CHECK(all.managed && all.forwarder && all.ping && is_readable(relay.udp, PATIENCE_MS));
    return all;
}

static void free_all(handles all, int first) {
    for (int turn = first; turn < first + 4; turn++) {
        if (turn % 4 == 0) relaykit_router_free(all.router);
        if (turn % 4 == 1) relaykit_socket_free(all.managed);
        if (turn % 4 == 2) relaykit_forwarder_free(all.forwarder);
        if (turn % 4 == 3) relaykit_ping_free(all.ping);
    }
}

static void freeing_in_any_order_leaves_no_thread_or_descriptor(void) {
    int descriptors = open_descriptors();
    for (int first = 0; first < 4; first++) {
        handles all = run_all();
        CHECK(threads_come_to(5));
        free_all(all, first);
        CHECK_EQ(open_descriptors(), descriptors);
        CHECK(threads_come_to(1));
    }
}

/* A crash reporter or a shader compiler would otherwise keep the game's ports open. */
static void child_processes_inherit_no_descriptor(void) {
    int before[MAX_DESCRIPTORS], ours = 0;
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) before[fd] = fcntl(fd, F_GETFD);
    handles all = run_all();
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        int flags = fcntl(fd, F_GETFD);
        if (before[fd] >= 0 || flags < 0) continue;
        CHECK(flags & FD_CLOEXEC);
        ours++;
    }
    CHECK(ours >= 4);
    free_all(all, 0);
}

static void signal_handlers_stay_the_engines(void) {
    const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGPIPE, SIGINT};
    struct sigaction before[5], after;
    for (int i = 0; i < 5; i++) CHECK_EQ(sigaction(signals[i], NULL, &before[i]), 0);
    handles all = run_all();
    for (int i = 0; i < 5; i++) {
        CHECK_EQ(sigaction(signals[i], NULL, &after), 0);
        CHECK(after.sa_handler == before[i].sa_handler);
    }
    free_all(all, 0);
}

/* A thread of ours that took the signal would end the process. */
static void a_signal_that_the_game_blocks_later_waits_for_the_game(void) {
    sigset_t term, before;
    int taken;
    handles all = run_all();
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &term, &before), 0);
    CHECK(!sigismember(&before, SIGTERM));
    CHECK_EQ(kill(getpid(), SIGTERM), 0);
    sleep_ms(50);
    CHECK(sigwait(&term, &taken) == 0 && taken == SIGTERM);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
    free_all(all, 0);
}

static void running_out_of_descriptors_is_an_error_that_leaks_nothing(void) {
    int descriptors = open_descriptors(), lowest_free = dup(relay.udp);
    struct rlimit usual, tight;
    close(lowest_free);
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    for (int spare = 0; spare < 8; spare++) {
        tight = usual;
        tight.rlim_cur = (rlim_t)(lowest_free + spare);
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
        handles all = open_all();
        CHECK(spare > 0 || !(all.managed || all.forwarder));
        free_all(all, 0);
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
        CHECK_EQ(open_descriptors(), descriptors);
    }
    CHECK(threads_come_to(1));
}

static int wait_is_over;

static void on_signal(int number) {
    (void)number;
}

static void keep_interrupting(void *waiter) {
    while (!counter_get(&wait_is_over)) {
        CHECK_EQ(pthread_kill(*(pthread_t *)waiter, SIGUSR1), 0);
        sleep_ms(2);
    }
}

/* Profilers and Mono's garbage collector interrupt threads all the time. */
static void signals_neither_end_a_wait_nor_make_it_endless(void) {
    struct sigaction action = {.sa_handler = on_signal};
    relaykit_router *router = router_for(&relay);
    relaykit_socket *managed;
    pthread_t self = pthread_self();
    test_thread interrupter;
    uint8_t payload[16];
    size_t len;
    CHECK_EQ(sigaction(SIGUSR1, &action, NULL), 0);
    CHECK_OK(relaykit_socket_new(router, NULL, &managed));
    thread_start(&interrupter, keep_interrupting, &self);
    uint64_t start_us = relaykit_now_us();
    CHECK_STATUS(relaykit_socket_recv(managed, payload, sizeof payload, &len, 100), RELAYKIT_NONE);
    CHECK(relaykit_now_us() - start_us >= 100 * MS);
    counter_add(&wait_is_over, 1);
    thread_join(&interrupter);
    relaykit_socket_free(managed);
    relaykit_router_free(router);
}

/* Players quit in mid-match. The test hangs or crashes if the library's threads get in the way of that. */
static void the_process_exits_with_every_handle_in_use(void) {
    static volatile handles never_freed;
    never_freed = run_all();
    CHECK(never_freed.ping);
}

int main(void) {
    relay = relay_open();
    /* First, so that it sees what the library's first use does. */
    RUN(signal_handlers_stay_the_engines);
    RUN(freeing_in_any_order_leaves_no_thread_or_descriptor);
    RUN(child_processes_inherit_no_descriptor);
    RUN(a_signal_that_the_game_blocks_later_waits_for_the_game);
    RUN(running_out_of_descriptors_is_an_error_that_leaks_nothing);
    RUN(signals_neither_end_a_wait_nor_make_it_endless);
    RUN(the_process_exits_with_every_handle_in_use);
    return 0;
}
