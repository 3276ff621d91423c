// The README's loop as it stands there, on real UDP through the lab, whose server echoes.
#ifndef _WIN32
#include <fcntl.h>
#endif

#include "lab.hpp"

static decltype(socket(0, 0, 0)) udp;
static std::string input;
static int echoes;

static std::string fetch_details() { return read_file(TEST_NAME ".json"); }
static void on_packet(const uint8_t* data, size_t size) { echoes += std::string(data, data + size) == input; }

#include "readme.inc"

static void plays_with_a_dead_relay(const std::string& options, const std::string& message) {
    Lab lab("--echo " + options);
    udp = socket(AF_INET, SOCK_DGRAM, 0);
#ifdef _WIN32
    u_long on = 1;
    CHECK_EQ(ioctlsocket(udp, FIONBIO, &on), 0);
#else
    CHECK_EQ(fcntl(udp, F_SETFL, O_NONBLOCK), 0);
#endif
    input = message;
    echoes = 0;

    RelayedSocket relayed;
    CHECK(relayed.open());
    lab.run("kill 0");
    CHECK(eventually([&] {
        relayed.send(input.data(), input.size());
        relayed.tick();
        sleep_ms(20);
        return echoes >= 10;
    }));
}

int main() {
#ifdef _WIN32
    WSADATA winsock;
    CHECK_EQ(WSAStartup(MAKEWORD(2, 2), &winsock), 0);
#endif
    plays_with_a_dead_relay("", "jump");
    plays_with_a_dead_relay("--native --link-mtu 1280", std::string(RELAYKIT_MAX_NATIVE_PAYLOAD, 'x'));
}
