/* relaykit: a relay client for games. SPDX-License-Identifier: MIT OR Apache-2.0
 * Generated from src/ffi by scripts/header. Do not edit.
 *
 * THREADS. Any thread may call any function, on the same handle at the same time, except _free. The library
 * starts a thread only where a function says so.
 *
 * THE LOOP. Make a router and give it your backend's answer (relaykit_router_update_json). Then call
 * relaykit_router_outgoing before each sendto. After each recvfrom, call relaykit_router_incoming and drain
 * relaykit_router_poll_receive. Every tick, once you have read your socket, drain relaykit_router_poll_transmit and
 * relaykit_router_poll_event.
 *
 * TIME. now_us is relaykit_now_us(), or any steady microsecond clock while no library thread shares the
 * router. Threads may hand in times slightly out of order.
 *
 * ERRORS. They are negative, relaykit_last_error() says why, and a failed call changes nothing. Each function
 * lists its own, without the RELAYKIT_ERROR_ prefix. Any may also return INVALID_ARGUMENT, REENTRANT or PANIC.
 *
 * OWNERSHIP. You own every handle until its _free, which accepts NULL. The library keeps no pointer of yours
 * past a call, except callbacks and their user pointers. NULL is refused unless a function allows it or the
 * length beside it is 0.
 *
 * STRUCTS. One that starts with `size` may grow, and the library touches only that many bytes of it. Start it
 * with RELAYKIT_INIT. The others are frozen: zero those that you fill; the library's need no initialising.
 * A list is written whole or not at all, and its count is set either way.
 *
 * Text is UTF-8. Calls and callbacks are cdecl, and a callback must not throw or longjmp. */
