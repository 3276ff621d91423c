// From "play" to the end of a relayed match. The code is the same for your own servers and for GameLift.

#include <curl/curl.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <relaykit.hpp>
#include <thread>

#include "backend.hpp"
#include "game.hpp"

using nlohmann::json;

static std::atomic<bool> quit;

template <class Outcome>
static void require(const Outcome& outcome) {
    if (!outcome) throw std::runtime_error(relaykit::last_error());
}

template <class Step>
static bool attempt(Step step) {
    try {
        step();
        return true;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "play: %s\n", error.what());
        return false;
    }
}

static json measure_latencies(const Backend& backend) {
    relaykit::Locations locations;
    require(locations.add_json(backend.locations().dump()));
    json latencies = json::object();
    // A player whose network blocks the pings still gets a match.
    for (const relaykit::PingResult& result : relaykit::Ping::measure(locations)) {
        if (result.outcome != RELAYKIT_PING_MEASURED) continue;
        latencies[result.location] = result.latency_us / 1000.0;
        std::printf("ping to %s: %.1f ms\n", result.location, result.latency_us / 1000.0);
    }
    return latencies;
}

static json wait_for_seat(const Backend& backend, const json& latencies) {
    while (!quit) {
        const json answer = backend.play(latencies);
        const std::string status = answer.at("status");
        if (status == "ready") return answer;
        if (status == "failed") throw std::runtime_error("no match: " + answer.value("reason", ""));
        if (status == "waiting") std::printf("place in the queue: %d\n", answer.value("position", 0));
        if (status == "placing") std::puts("starting a game server");
        std::this_thread::sleep_for(std::chrono::milliseconds(answer.value("retry_after_ms", 1000)));
    }
    throw std::runtime_error("interrupted");
}

// Runs on the router's thread. After a failure the old token goes on working, and the router calls again.
static void refresh(const Backend& backend, relaykit::RouterRef router, std::string& ticket) {
    try {
        const json fresh = backend.connection(ticket);
        ticket = fresh.at("ticket");
        require(router.update_json(fresh.dump()));
        std::puts("refreshed the token with the ticket");
    } catch (const BackendError& error) {
        if (error.ends_the_match()) quit = true;
        throw;
    }
}

static void handle(const relaykit::Event& event) {
    switch (event.kind) {
    case RELAYKIT_EVENT_RELAY_DOWN:
        std::printf("relay %s is down\n", relaykit::to_string(event.endpoint).c_str());
        break;
    case RELAYKIT_EVENT_ALL_SILENT:
        std::puts("no relay answers");
        break;
    case RELAYKIT_EVENT_SILENCE_ENDED:
        std::puts("a relay answers again");
        break;
    // These three come only from relaykit's own gateway, with native sessions.
    case RELAYKIT_EVENT_DISCONNECTED:
        std::puts("disconnected; trying to resume");
        break;
    case RELAYKIT_EVENT_RESUMED:
        std::printf("resumed; %u packets missed\n", event.missed);
        break;
    case RELAYKIT_EVENT_CLOSED:
        if (event.reason == RELAYKIT_CLOSE_REPLACED) {
            throw std::runtime_error("this player has connected from elsewhere");
        }
        if (event.reason == RELAYKIT_CLOSE_KICKED) {
            throw std::runtime_error("the operator has thrown this player out");
        }
        // The next packet starts a new session, and this is where a game would tell its server so.
        std::puts("the session has ended, and packets may be lost; ask the server for the whole state");
        break;
    }
}

static void play_match(const Backend& backend, const json& seat) {
    relaykit::Router router;
    relaykit::Socket udp(router);
    require(udp);
    require(router.update_json(seat.dump()));
    require(router.start_refresh([&backend, ticket = seat.value("ticket", "")](relaykit::RouterRef to_update) mutable {
        attempt([&] { refresh(backend, to_update, ticket); });
    }));
    // On GameLift, your first message also carries seat["PlayerSessionId"], for the server to accept.
    std::printf("playing in %s, through %zu relays\n", seat.value("location", "a match").c_str(),
                router.endpoints().size());

    Game game;
    char buffer[1500];
    for (; !game.is_over() && !quit; std::this_thread::sleep_for(tick)) {
        const std::string input = game.input();
        const relaykit::Result sent = udp.send(input.data(), input.size());
        // The next input replaces one that was past the limit, and an event says why a session has closed.
        if (sent.status != RELAYKIT_ERROR_OVER_LIMIT && sent.status != RELAYKIT_ERROR_CLOSED) require(sent);
        while (const auto packet = udp.recv(buffer, sizeof buffer)) game.receive(packet.data, packet.size);
        while (const auto event = router.poll_event()) handle(event);
    }
    if (!quit) game.report();
}

int main(int argc, char** argv) {
    if (argc != 3) {
        std::fputs("usage: play BACKEND_URL LOGIN_TOKEN (a JWT, or for `backend --dev` any name)\n", stderr);
        return 2;
    }
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    const Backend backend(argv[1], [&] { return std::string(argv[2]); });

    json latencies;
    if (!attempt([&] { latencies = measure_latencies(backend); })) return 1;
    std::signal(SIGINT, [](int) { quit = true; });
    const bool played = attempt([&] { play_match(backend, wait_for_seat(backend, latencies)); });
    // However it ended, free the place or the seat for the next player.
    if (!attempt([&] { backend.leave(); })) return 1;
    std::puts("left");
    return played ? 0 : 1;
}
