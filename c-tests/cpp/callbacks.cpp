// The lifetime of policies and callables. A shared_ptr in each shows when it is destroyed.
#include "support.hpp"

#include <atomic>

using relaykit::Router;
using relaykit::RouterRef;

/// Writes a letter for each call.
class LastRelay : public relaykit::Policy {
public:
    explicit LastRelay(std::string& calls) : calls_(calls) {}
    ~LastRelay() override { calls_ += 'D'; }

    uint32_t pick(uint64_t, uint32_t count, uint64_t) override { return count - 1; }
    void set_endpoints(uint64_t, const relaykit::Address* endpoints, uint32_t count) override {
        CHECK(count == 3 && endpoints[1] == address(kRelays[1]));
        calls_ += 'E';
    }
    void on_reply(uint64_t, uint32_t endpoint) override { calls_ += 'R' + std::to_string(endpoint); }
    void on_send_failed(uint64_t, uint32_t endpoint) override { calls_ += 'F' + std::to_string(endpoint); }
    void reset(uint64_t) override { calls_ += 'Z'; }

private:
    std::string& calls_;
};

static void policy_is_called_and_destroyed_once() {
    std::string calls;
    Router router;
    CHECK(router.set_custom_policy(std::make_unique<LastRelay>(calls)) && router.update(kRelays, kToken));
    CHECK(router.pick().to == address(kRelays[2]));
    char reply = 0;
    CHECK(router.incoming(address(kRelays[1]), &reply, 1) && router.send_failed(address(kRelays[2])));
    CHECK(router.network_changed() && router.set_custom_policy(nullptr).failed());
    CHECK(router.set_policy(RELAYKIT_POLICY_ADAPTIVE));
    CHECK_STR(calls.c_str(), "ER1F2ZD");

    calls.clear();
    CHECK(router.set_custom_policy(std::make_unique<LastRelay>(calls)));
    { const Router gone = std::move(router); }
    CHECK(router.set_custom_policy(std::make_unique<LastRelay>(calls)).failed());
    CHECK_STR(calls.c_str(), "EDD");
}

/// Sending past the rate limit makes the router log.
static void provoke_a_log_line(RouterRef router) {
    CHECK(router.reset() && router.update(kRelays, kToken, 0));
    uint8_t buffer[64];
    for (int i = 0; i < 101; i++) CHECK(router.outgoing("x", 1, buffer, sizeof buffer, 0));
}

static void log_survives_a_move_and_a_refused_change() {
    const auto lines = std::make_shared<int>(0);
    Router first, router;
    CHECK(first.set_log([lines, &router](uint32_t, const char* line) {
        CHECK_STATUS(router.set_log(nullptr).status, RELAYKIT_ERROR_REENTRANT);
        *lines += line[0] != '\0';
    }));
    router = std::move(first);
    provoke_a_log_line(router);
    const int seen = *lines;
    CHECK(seen > 0 && lines.use_count() == 2);

    CHECK(router.set_log(nullptr) && lines.use_count() == 1);
    provoke_a_log_line(router);
    CHECK_EQ(*lines, seen);
}

using Counter = std::shared_ptr<std::atomic<int>>;

static Counter counter() { return std::make_shared<std::atomic<int>>(0); }

static auto counting_refresh(const Counter& calls) {
    return [calls](RouterRef router) {
        CHECK(router.update(kRelays, kToken));
        ++*calls;
    };
}

static void refresh_survives_moves_and_is_replaced() {
    const Counter old_calls = counter(), new_calls = counter();
    Router first;
    CHECK(first.update(kRelays, kToken) && first.start_refresh(counting_refresh(old_calls), 1));
    Router router = std::move(first);
    CHECK(router.start_refresh(nullptr).failed());
    const int seen = *old_calls;
    CHECK(eventually([&] { return *old_calls > seen + 1; }));

    CHECK(router.start_refresh(counting_refresh(new_calls), 1) && old_calls.use_count() == 1);
    CHECK(eventually([&] { return *new_calls > 0; }));
    CHECK(router.stop_refresh() && new_calls.use_count() == 1);
}

static void destructor_waits_for_the_callback() {
    const Counter step = counter();
    {
        Router router;
        CHECK(router.update(kRelays, kToken));
        const auto slow = [step, &router](RouterRef) {
            *step = 1;
            sleep_ms(100);
            CHECK(router.update(kRelays, kToken));
            *step = 2;
        };
        CHECK(router.start_refresh(slow, 1) && eventually([&] { return *step > 0; }));
    }
    CHECK(*step == 2 && step.use_count() == 1);
}

/// Runs `action` in the refresh callback, whose captures must outlast it and then go.
template <class Action>
static void from_the_callback(Action action) {
    const Counter step = counter();
    auto router = std::make_unique<Router>();
    const auto refresh = [step, action, &router](RouterRef) {
        CHECK(eventually([&] { return *step == 1; }));
        const long owners = step.use_count();
        action(router);
        CHECK_EQ(step.use_count(), owners);
        ++*step;
    };
    CHECK(router->update(kRelays, kToken) && router->start_refresh(refresh, 1));
    *step = 1;
    // The two owners left are `step` and `refresh`.
    CHECK(eventually([&] { return *step == 2 && step.use_count() == 2; }));
}

static void callback_stops_its_thread() {
    from_the_callback([](std::unique_ptr<Router>& router) {
        CHECK_STATUS(router->start_refresh([](RouterRef) {}).status, RELAYKIT_ERROR_REENTRANT);
        CHECK(router->stop_refresh());
    });
}

static void callback_destroys_its_router() {
    from_the_callback([](std::unique_ptr<Router>& router) { router.reset(); });
    from_the_callback([](std::unique_ptr<Router>& router) { *router = Router(); });
}

int main() {
    RUN(policy_is_called_and_destroyed_once);
    RUN(log_survives_a_move_and_a_refused_change);
    RUN(refresh_survives_moves_and_is_replaced);
    RUN(destructor_waits_for_the_callback);
    RUN(callback_stops_its_thread);
    RUN(callback_destroys_its_router);
}
