// Native sessions on the game's own socket, through the lab, whose server echoes.
#include "lab.hpp"

// After support.hpp, whose sleep_ms it replaces.
#include "platform.h"

#ifndef _WIN32
#include <sys/wait.h>
#endif

class Game {
public:
    explicit Game(const Lab& lab) : udp_(udp_open(&local_)) { CHECK(router.update_json(lab.details())); }
    ~Game() { udp_close(udp_); }

    relaykit::Result send(const std::string& packet) {
        const auto route = router.outgoing(packet.data(), packet.size(), buffer_, sizeof buffer_);
        transmit(route);
        return route;
    }

    /// The loop without `poll_receive`. It stops at the first failure of `incoming`, and keeps that datagram.
    relaykit::Result tick_without_draining() {
        while (const auto route = router.poll_transmit(buffer_, sizeof buffer_)) transmit(route);
        while (!unread_.empty() || read()) {
            const auto packet = router.incoming(from_, unread_.data(), unread_.size());
            if (packet.failed()) return packet;
            if (packet) received.push_back(text_of(packet));
            unread_.clear();
        }
        return {RELAYKIT_OK};
    }

    void drain() {
        while (const auto packet = router.poll_receive(buffer_, sizeof buffer_)) received.push_back(text_of(packet));
    }

    template <class Condition>
    void play_until(Condition is_done) {
        CHECK(eventually([&] {
            drain();
            CHECK_OK(tick_without_draining().status);
            return is_done();
        }));
    }

    void echo(const std::string& packet) {
        CHECK_OK(send(packet).status);
        play_until([&] { return !received.empty() && received.back() == packet; });
    }

    relaykit::Router router;
    /// The game's packets from the server, and every datagram to a relay.
    std::vector<std::string> received, sent;

private:
    void transmit(const relaykit::Route& route) {
        for (const relaykit::Address& to : route) {
            udp_send(udp_, &to, route.data, route.size);
            sent.push_back(text_of(route));
        }
    }

    bool read() {
        fd_set readable;
        FD_ZERO(&readable);
        FD_SET(udp_, &readable);
        timeval no_wait{};
        if (select(int(udp_ + 1), &readable, nullptr, nullptr, &no_wait) <= 0) return false;
        unread_.assign(buffer_, buffer_ + udp_receive(udp_, &from_, buffer_, sizeof buffer_));
        return true;
    }

    relaykit::Address local_, from_;
    udp_socket udp_;
    std::string unread_;
    uint8_t buffer_[RELAYKIT_MAX_NATIVE_PAYLOAD];
};

static void a_loop_that_never_drains_is_told_so_and_loses_nothing() {
    const Lab lab("--echo --native");
    std::string log;
    Game game(lab);
    CHECK(game.router.set_log([&](uint32_t, const char* line) { log += line; }));
    // It comes back in pieces, so `incoming` can't deliver it.
    const std::string large(4000, 'x');
    CHECK(game.send(large));
    CHECK(eventually([&] { return game.tick_without_draining().failed(); }));
    CHECK_STATUS(game.tick_without_draining().status, RELAYKIT_ERROR_NOT_DRAINED);
    CHECK_CONTAINS(relaykit::last_error(), "poll_receive");
    CHECK_CONTAINS(log.c_str(), "poll_receive");

    game.echo("next");
    CHECK(game.received.size() == 2 && game.received[0] == large);
    CHECK_EQ(game.router.stats().packets_given_up, 0);
}

static void a_replaced_player_can_send_nothing_until_reset() {
    const Lab lab("--echo --native");
    Game first(lab);
    first.echo("first");
    Game second(lab);
    second.echo("second");
    first.play_until([&] { return first.router.status().reason == RELAYKIT_CLOSE_REPLACED; });

    first.sent.clear();
    CHECK_STATUS(first.send("late").status, RELAYKIT_ERROR_CLOSED);
    CHECK_CONTAINS(relaykit::last_error(), "reset");
    CHECK(first.router.update_json(lab.details()));
    CHECK_STATUS(first.send("late").status, RELAYKIT_ERROR_CLOSED);
    CHECK(first.tick_without_draining() && first.sent.empty());

    CHECK(first.router.reset() && first.router.update_json(lab.details()));
    first.echo("again");
}

#ifndef _WIN32
constexpr size_t kNonce = 16;

/// A probe ends with the client's nonce, and then the egress's, which is zero in a handshake's first.
static std::string nonce_of(const std::string& first_probe) {
    CHECK(first_probe.size() > 2 * kNonce);
    const std::string nonce = first_probe.substr(first_probe.size() - 2 * kNonce, kNonce), zeros(kNonce, '\0');
    CHECK(nonce != zeros && first_probe.substr(first_probe.size() - kNonce) == zeros);
    return nonce;
}

/// Lets a forked child play on the inherited router and socket, and returns the nonce that it used.
static std::string play_in_a_child(Game& game, const std::string& parents_nonce) {
    int ends[2], outcome = -1;
    CHECK_EQ(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        game.sent.clear();
        game.echo("child " + std::to_string(getpid()));
        for (const std::string& datagram : game.sent) CHECK(datagram.find(parents_nonce) == std::string::npos);
        // The first is a handshake's, so nothing went out under the parent's keys.
        CHECK_EQ(write(ends[1], nonce_of(game.sent[0]).data(), kNonce), kNonce);
        _Exit(0);
    }
    CHECK(child > 0 && waitpid(child, &outcome, 0) == child && outcome == 0);
    std::string nonce(kNonce, '\0');
    CHECK_EQ(read(ends[0], nonce.data(), kNonce), kNonce);
    close(ends[0]);
    close(ends[1]);
    return nonce;
}

static void children_forked_before_the_handshake_have_nonces_of_their_own() {
    const Lab lab("--echo --native");
    Game game(lab);
    uint8_t unsent[1500];
    const std::string nonce = nonce_of(text_of(game.router.poll_transmit(unsent, sizeof unsent)));
    CHECK(play_in_a_child(game, nonce) != play_in_a_child(game, nonce));
    // The parent has kept its own.
    CHECK(nonce_of(text_of(game.router.poll_transmit(unsent, sizeof unsent))) == nonce);
}

static void children_forked_in_a_session_have_nonces_of_their_own() {
    const Lab lab("--echo --native");
    Game game(lab);
    game.echo("parent");
    const std::string nonce = nonce_of(game.sent[0]);
    CHECK(play_in_a_child(game, nonce) != play_in_a_child(game, nonce));
}
#endif

int main() {
    RUN(a_loop_that_never_drains_is_told_so_and_loses_nothing);
    RUN(a_replaced_player_can_send_nothing_until_reset);
#ifndef _WIN32
    RUN(children_forked_before_the_handshake_have_nonces_of_their_own);
    RUN(children_forked_in_a_session_have_nonces_of_their_own);
#endif
}
