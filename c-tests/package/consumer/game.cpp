// Frames one packet, with calls that every build of the library has. Then throws a C++ exception beside the library,
// which brings its own use of the unwinder.
#include <relaykit.hpp>
#ifdef USES_GAMELIFT
#include <gamelift/player-gateway/PlayerGatewayManager.h>
#endif

#include <stdexcept>
#include <string_view>

int main() {
    relaykit::Router router;
    char datagram[16];
    if (!router.update({"192.0.2.1:7001"}, "dG9rZW4=") || router.outgoing("!", 1, datagram, 16).size != 6) return 1;
    try {
        relaykit_addr addr;
        if (relaykit_addr_parse("nonsense", &addr) < 0) throw std::runtime_error(relaykit_last_error());
    } catch (const std::runtime_error& error) {
        return std::string_view(error.what()).find("nonsense") == std::string_view::npos;
    }
    return 1;
}
