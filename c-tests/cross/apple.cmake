# Apple silicon without Xcode: clang and ld64.lld, over a stand-in for the SDK. scripts/checks/apple sets the environment.
set(CMAKE_SYSTEM_NAME $ENV{APPLE_SYSTEM})
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_OSX_ARCHITECTURES arm64 CACHE STRING "")
set(CMAKE_OSX_SYSROOT "$ENV{SDKROOT}" CACHE PATH "")
set(CMAKE_C_COMPILER "$ENV{SDKROOT}/cc")
set(CMAKE_INSTALL_NAME_TOOL /usr/lib/llvm-19/bin/llvm-install-name-tool CACHE FILEPATH "")
set(RELAYKIT_RUST_LINKER "${CMAKE_C_COMPILER}" CACHE STRING "")
