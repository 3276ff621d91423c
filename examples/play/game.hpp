// The stand-in for your game. From a player's first input on, the server sends one numbered snapshot each tick.

#pragma once

#include <bitset>
#include <chrono>
#include <cstdio>
#include <string>

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds tick(40);
constexpr unsigned snapshots_per_match = 600;

// The player's side, which counts what arrives.
class Game {
public:
    std::string input() const { return "jump"; }

    void receive(const unsigned char* data, size_t size) {
        if (size != 2) return;
        const unsigned number = data[0] * 256u + data[1];
        if (number >= snapshots_per_match) return;
        if (seen_[number]) ++repeats_;
        seen_[number] = true;
        last_heard_ = Clock::now();
    }

    // A game's own timeout must outlast the outages that it wants to survive.
    bool is_over() const {
        const std::chrono::seconds patience(seen_[snapshots_per_match - 1] ? 2 : 45);
        return seen_.all() || Clock::now() - last_heard_ > patience;
    }

    void report() const {
        std::printf("packets from the server: %u, lost: %zu, repeated: %u\n", snapshots_per_match,
                    snapshots_per_match - seen_.count(), repeats_);
    }

private:
    std::bitset<snapshots_per_match> seen_;
    unsigned repeats_ = 0;
    Clock::time_point last_heard_ = Clock::now();
};
