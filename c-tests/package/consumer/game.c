/* Frames one packet, with calls that every build of the library has. */
#include <relaykit.h>
#include <string.h>

int main(void) {
    const char *relay = "192.0.2.1:7001";
    uint8_t datagram[16];
    relaykit_router *router;
    relaykit_route route;
    relaykit_router_config config = RELAYKIT_INIT(relaykit_router_config);
    config.refuse_direct = 1;
    int works = relaykit_router_new(&config, &router) == RELAYKIT_OK &&
                relaykit_router_update(router, 0, &relay, 1, "dG9rZW4=") == RELAYKIT_OK &&
                relaykit_router_outgoing(router, 0, (const uint8_t *)"!", 1, datagram, 16, &route) == RELAYKIT_OK &&
                memcmp(datagram, "token!", 6) == 0;
    relaykit_router_free(router);
    return works ? 0 : 1;
}
