// The stand-in for your game server. It listens on loopback, and prints its address.

#include <arpa/inet.h>
#include <sys/socket.h>

#include <iterator>
#include <map>
#include <thread>

#include "game.hpp"

constexpr size_t most_players = 64;

struct Player {
    sockaddr_in address;
    unsigned next_snapshot;
    Clock::time_point last_heard;
};

int main() {
    sockaddr_in own{};
    own.sin_family = AF_INET;
    own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof own;
    const int udp = socket(AF_INET, SOCK_DGRAM, 0);
    if (udp < 0 || bind(udp, (sockaddr*)&own, size) != 0 || getsockname(udp, (sockaddr*)&own, &size) != 0) {
        std::perror("game-server");
        return 1;
    }
    std::printf("127.0.0.1:%d\n", ntohs(own.sin_port));
    std::fflush(stdout);

    std::map<in_port_t, Player> players;
    for (auto now = Clock::now();; std::this_thread::sleep_until(now += tick)) {
        char input[1500];
        sockaddr_in from{};
        while (recvfrom(udp, input, sizeof input, MSG_DONTWAIT, (sockaddr*)&from, &size) >= 0) {
            if (players.size() < most_players) players.emplace(from.sin_port, Player{from, 0, now});
            if (players.count(from.sin_port)) players.at(from.sin_port).last_heard = now;
        }
        for (auto entry = players.begin(); entry != players.end();) {
            Player& player = entry->second;
            if (player.next_snapshot < snapshots_per_match) {
                const uint16_t snapshot = htons(uint16_t(player.next_snapshot++));
                sendto(udp, &snapshot, sizeof snapshot, 0, (sockaddr*)&player.address, sizeof player.address);
            }
            entry = now - player.last_heard > std::chrono::minutes(1) ? players.erase(entry) : std::next(entry);
        }
    }
}
