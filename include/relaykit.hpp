// relaykit for C++17: header-only, and needs neither exceptions nor RTTI.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// Each call is the one of the same name in relaykit.h, which states its rules for threads, errors and limits.
// Constants are the C ones. A `now` argument comes last, and defaults to the library's clock.
// Names in relaykit::detail, and how the headers under relaykit/ are divided (but for enet.hpp), may change.

#ifndef RELAYKIT_HPP
#define RELAYKIT_HPP

#include "relaykit/connection.hpp"
#include "relaykit/core.hpp"
#include "relaykit/forwarder.hpp"
#include "relaykit/ping.hpp"
#include "relaykit/router.hpp"
#include "relaykit/socket.hpp"

#endif
