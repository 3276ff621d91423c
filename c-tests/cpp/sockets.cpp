// Socket and Forwarder, and the examples in their docs, through the lab, whose server echoes.
#include "lab.hpp"

static_assert(!std::is_copy_constructible_v<relaykit::Socket> && std::is_nothrow_move_assignable_v<relaykit::Socket>);
static_assert(!std::is_copy_constructible_v<relaykit::Forwarder> &&
              std::is_nothrow_move_assignable_v<relaykit::Forwarder>);

constexpr uint32_t kPatienceMs = 30'000;

static std::string echo(relaykit::Socket& udp, const std::string& text) {
    char buffer[1500];
    CHECK_OK(udp.send(text.data(), text.size()).status);
    const auto packet = udp.recv(buffer, sizeof buffer, kPatienceMs);
    CHECK_OK(packet.status);
    return text_of(packet);
}

/// A socket in direct mode stands in for the game.
static std::string echo_from(const relaykit::Address& server, const std::string& text) {
    relaykit::Router direct;
    CHECK(direct.update({relaykit::to_string(server)}, ""));
    relaykit::Socket game(direct);
    return echo(game, text);
}

static void the_socket_example_plays() {
    Lab lab("--echo");
    const auto fetch_details = [&] { return lab.details(); };
    const std::string input = "jump";
    int echoes = 0;
    const auto on_packet = [&](const uint8_t* data, size_t size) { echoes += std::string(data, data + size) == input; };

    relaykit::Router router;
    relaykit::Socket udp(router);
    if (!udp || !router.update_json(fetch_details())) puts(relaykit::last_error());
    router.start_refresh([&](relaykit::RouterRef r) { r.update_json(fetch_details()); });

    lab.run("kill 0");
    CHECK(eventually([&] {
        sleep_ms(20);
        char buffer[RELAYKIT_MAX_NATIVE_PAYLOAD];
        udp.send(input.data(), input.size());
        while (auto packet = udp.recv(buffer, sizeof buffer)) on_packet(packet.data, packet.size);
        return echoes >= 10;
    }));
}

static void the_forwarder_example_plays() {
    Lab lab("--echo");
    const auto fetch_details = [&] { return lab.details(); };
    const auto connect_game = [](const std::string& to) { CHECK(echo_from(address(to), "hello") == "hello"); };

    relaykit::Router router;
    relaykit::Forwarder forwarder(router);
    if (!forwarder || !router.update_json(fetch_details())) puts(relaykit::last_error());
    router.start_refresh([&](relaykit::RouterRef r) { r.update_json(fetch_details()); });
    connect_game(relaykit::to_string(forwarder.local_addr()));
}

static void a_socket_survives_a_move_and_its_router() {
    Lab lab("--echo");
    relaykit::Router router;
    CHECK(router.update_json(lab.details()));
    relaykit::Socket first(router);
    const auto native = first.native_handle();
    relaykit::Socket second = std::move(first);
    router = relaykit::Router();
    CHECK(!first && first.send("x", 1).failed() && first.native_handle().failed());
    CHECK(native && second.native_handle().value == native.value);
    CHECK(echo(second, "moved") == "moved");

    char buffer[4];
    const auto nothing = second.recv(buffer, sizeof buffer);
    CHECK(!nothing && !nothing.failed() && nothing.size == 0);
    CHECK(second.send("too long", 8));
    const auto refused = second.recv(buffer, sizeof buffer, kPatienceMs);
    CHECK(refused.status == RELAYKIT_ERROR_BUFFER_TOO_SMALL && !refused.data && refused.size == 0);
}

static void a_port_is_held_until_its_owner_is_replaced() {
    relaykit::Router router;
    relaykit::Forwarder forwarder(router);
    relaykit::SocketConfig bound;
    bound.bind = forwarder.local_addr();
    CHECK(!relaykit::Socket(router, bound));
    CHECK_CONTAINS(relaykit::last_error(), "127.0.0.1");

    forwarder = relaykit::Forwarder(router);
    relaykit::Socket udp(router, bound);
    CHECK(udp.local_addr() == bound.bind);
    relaykit::ForwarderConfig listening;
    listening.listen = bound.bind;
    const relaykit::Forwarder refused(router, listening);
    CHECK(!refused && refused.local_addr().failed());

    udp = relaykit::Socket(router);
    CHECK(relaykit::Forwarder(router, listening).local_addr() == bound.bind);
}

int main() {
    RUN(a_port_is_held_until_its_owner_is_replaced);
    RUN(the_socket_example_plays);
    RUN(the_forwarder_example_plays);
    RUN(a_socket_survives_a_move_and_its_router);
}
