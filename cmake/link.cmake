# Makes Rust link the shared library as the game's toolchain would. Sets RELAYKIT_RUSTC_FLAGS and RELAYKIT_CARGO_ENV.

set(RELAYKIT_RUSTC_FLAGS "")
set(RELAYKIT_CARGO_ENV "")

string(MAKE_C_IDENTIFIER "CARGO_TARGET_${RELAYKIT_TRIPLE}_LINKER" linker_variable)
string(TOUPPER ${linker_variable} linker_variable)

# Rust finds Microsoft's and Apple's linkers on their own systems. For other targets it would run this machine's `cc`.
if(RELAYKIT_RUST_LINKER)
    list(APPEND RELAYKIT_RUSTC_FLAGS "-Clinker=${RELAYKIT_RUST_LINKER}")
elseif(DEFINED ENV{${linker_variable}})
    list(APPEND RELAYKIT_CARGO_ENV "${linker_variable}=$ENV{${linker_variable}}")
elseif(RELAYKIT_TRIPLE MATCHES "msvc" AND NOT CMAKE_HOST_WIN32)
    list(APPEND RELAYKIT_RUSTC_FLAGS "-Clinker=${CMAKE_LINKER}")
elseif((CMAKE_CROSSCOMPILING OR NOT RELAYKIT_TRIPLE STREQUAL RELAYKIT_RUST_HOST)
        AND NOT RELAYKIT_TRIPLE MATCHES "msvc|apple")
    list(APPEND RELAYKIT_RUSTC_FLAGS "-Clinker=${CMAKE_C_COMPILER}")
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
        list(APPEND RELAYKIT_RUSTC_FLAGS "-Clink-arg=--target=${CMAKE_C_COMPILER_TARGET}")
    endif()
    if(CMAKE_SYSROOT)
        list(APPEND RELAYKIT_RUSTC_FLAGS "-Clink-arg=--sysroot=${CMAKE_SYSROOT}")
    endif()
endif()

if(RELAYKIT_TRIPLE MATCHES "msvc")
    # A crash report from a player then shows lines. They go into the PDB, and the DLL stays as small.
    list(APPEND RELAYKIT_CARGO_ENV CARGO_PROFILE_RELEASE_DEBUG=line-tables-only)
    # A game that is built with /MT ships no vcruntime140.dll.
    if(CMAKE_MSVC_RUNTIME_LIBRARY AND NOT CMAKE_MSVC_RUNTIME_LIBRARY MATCHES "DLL")
        list(APPEND RELAYKIT_RUSTC_FLAGS -Ctarget-feature=+crt-static)
    endif()
elseif(CMAKE_OSX_DEPLOYMENT_TARGET AND RELAYKIT_TRIPLE MATCHES "apple-darwin")
    list(APPEND RELAYKIT_CARGO_ENV "MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
elseif(CMAKE_OSX_DEPLOYMENT_TARGET AND RELAYKIT_TRIPLE MATCHES "apple-ios")
    list(APPEND RELAYKIT_CARGO_ENV "IPHONEOS_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
endif()
