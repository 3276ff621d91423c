// An AWS-style client, on real UDP through the lab, whose server echoes.
#include <gamelift/player-gateway/PlayerGatewayManager.h>

#include "lab.hpp"

using Socket = decltype(socket(0, 0, 0));

/// Sleeps first, which also keeps the clients under the rate limit.
static bool is_readable(Socket udp) {
    sleep_ms(20);
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(udp, &readable);
    timeval no_wait{};
    return select(int(udp + 1), &readable, nullptr, nullptr, &no_wait) > 0;
}

/// What follows each `key` in the lab's JSON, up to the next delimiter.
static std::vector<std::string> values_of(const std::string& json, const std::string& key) {
    std::vector<std::string> values;
    for (size_t at = 0; (at = json.find('"' + key + '"', at)) != std::string::npos;) {
        at = json.find_first_not_of("\": ", at + key.size() + 1);
        values.push_back(json.substr(at, json.find_first_of("\",}\n", at) - at));
    }
    return values;
}

static void update_from(const Lab& lab) {
    const std::string json = lab.details();
    std::vector<std::string> urls;
    for (const std::string& port : values_of(json, "Port")) urls.push_back("127.0.0.1:" + port);
    const auto tokens = values_of(json, "PlayerGatewayToken");
    // On Windows the file can't be read in the moment that it is replaced.
    if (!urls.empty()) CHECK(PlayerGatewayManager::UpdateEndpointsAndToken(urls, tokens.empty() ? "" : tokens[0]));
}

/// Plays until `message` has come back ten times.
template <class Native>
static void play_aws_style(Socket udp, const std::string& message, const relaykit::Address& server) {
    int echoes = 0;
    CHECK(eventually([&] {
        auto& manager = PlayerGatewayManager::GetInstance();
        auto endpoint = manager.GetHealthyEndpoint();
        auto data = manager.GetModifiedData(endpoint, message.data(), message.size());
        sendto(udp, (const char*)data.data(), uint16_t(data.size()), 0, (sockaddr*)&endpoint.address, endpoint.addrLen);

        while (is_readable(udp)) {
            char reply[1500];
            Native source{};
            socklen_t source_size = sizeof source;
            const auto size = recvfrom(udp, reply, sizeof reply, 0, (sockaddr*)&source, &source_size);
            if (size < 0) continue;
            manager.MarkEndpointReceived(source);
            CHECK(relaykit::from_sockaddr(manager.GetCanonicalServerAddress(source)) == server);
            echoes += std::string(reply, size_t(size)) == message;
        }
        return echoes >= 10;
    }));
}

template <class Algorithm, class Native>
static void aws_style_client_survives() {
    Lab lab("--echo");
    CHECK(PlayerGatewayManager::Init<Algorithm>());
    update_from(lab);
    CHECK(PlayerGatewayManager::StartPeriodicUpdates([&] { update_from(lab); }, 1));
    const auto server = address("127.0.0.1:" + values_of(lab.details(), "Port")[0]);
    const Socket udp = socket(AF_INET, SOCK_DGRAM, 0);

    play_aws_style<Native>(udp, "calm", server);
    lab.run("kill 0");
    play_aws_style<Native>(udp, "one relay dead", server);
    lab.run("replace");
    lab.run("retire");
    play_aws_style<Native>(udp, "new relays and token", server);
    PlayerGatewayManager::StopPeriodicUpdates();
}

static void fallback_client_survives() { aws_style_client_survives<PlayerGatewayFallbackAlgorithm, sockaddr_in>(); }

static void rotation_client_survives() {
    aws_style_client_survives<PlayerGatewayPredictiveRotationAlgorithm, sockaddr_storage>();
}

int main() {
#ifdef _WIN32
    WSADATA winsock;
    CHECK_EQ(WSAStartup(MAKEWORD(2, 2), &winsock), 0);
#endif
    RUN(fallback_client_survives);
    RUN(rotation_client_survives);
}
