// What the C++ tests share. It avoids <thread> and streams, which some of the cross builds lack.
#pragma once

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#endif

#include <relaykit.hpp>

#include "check.h"

// No packet is ever sent to these.
inline const std::vector<std::string> kRelays = {"192.0.2.1:7000", "192.0.2.2:7000", "192.0.2.3:7000"};
inline const std::string kToken = "VE9LRU4=";  // "TOKEN"

inline relaykit::Address address(const std::string& text) {
    relaykit::Address parsed{};
    CHECK_OK(relaykit::parse_address(text, parsed).status);
    return parsed;
}

template <class View>
std::string text_of(const View& view) {
    return std::string(view.data, view.data + view.size);
}

/// Empty if there is no such file.
inline std::string read_file(const char* path) {
    std::string text;
    if (FILE* file = fopen(path, "rb")) {
        char block[4096];
        while (const size_t size = fread(block, 1, sizeof block, file)) text.append(block, size);
        fclose(file);
    }
    return text;
}

inline void sleep_ms(unsigned ms) {
#ifdef _WIN32
    Sleep(ms);
#else
    usleep(ms * 1000);
#endif
}

/// Whether `holds` came true within 30 s, which allows for a loaded machine.
template <class Condition>
bool eventually(Condition holds) {
    for (const uint64_t end = relaykit::now_us() + 30'000'000; !holds(); sleep_ms(1)) {
        if (relaykit::now_us() > end) return false;
    }
    return true;
}
