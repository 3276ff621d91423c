// Opens a forwarder, which needs the system libraries for sockets and threads.
#include <relaykit.hpp>

int main() {
    relaykit::Router router;
    return relaykit::Forwarder(router).local_addr() ? 0 : 1;
}
