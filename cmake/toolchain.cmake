# Sets RELAYKIT_TRIPLE, RELAYKIT_RUSTC and RELAYKIT_NATIVE_LIBS (what the static library needs).

set(triple "${RELAYKIT_RUST_TARGET}")
if(NOT triple)
    include(cmake/triple.cmake)
    relaykit_guess_triple(triple "${RELAYKIT_RUST_HOST}")
endif()
set(RELAYKIT_TRIPLE "${triple}" CACHE INTERNAL "The Rust target in use, which scripts/release reads")
message(STATUS "relaykit: building for ${RELAYKIT_TRIPLE}")

# Cargo would look for rustc on the PATH alone, and could find none or another release's.
if(DEFINED ENV{RUSTC})
    set(RELAYKIT_RUSTC "$ENV{RUSTC}")
else()
    cmake_path(GET RELAYKIT_CARGO PARENT_PATH cargo_dir)
    unset(RELAYKIT_RUSTC)
    find_program(RELAYKIT_RUSTC rustc HINTS "${cargo_dir}" NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
endif()

# Link lines are needed before anything is built, so ask what an empty static library needs.
set(probe "${PROJECT_BINARY_DIR}/probe")
file(WRITE "${probe}/empty.rs" "")
execute_process(
    COMMAND "${RELAYKIT_RUSTC}" "${probe}/empty.rs" --out-dir "${probe}" --target ${RELAYKIT_TRIPLE}
        --crate-type staticlib --print native-static-libs --color never
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" ERROR_VARIABLE notes)
file(REMOVE_RECURSE "${probe}")
if(NOT notes MATCHES "native-static-libs: ([^\r\n]*)")
    message(FATAL_ERROR "Rust can't build for ${RELAYKIT_TRIPLE}. Try `rustup target add ${RELAYKIT_TRIPLE}`.\n${notes}")
endif()
string(REPLACE " " ";" RELAYKIT_NATIVE_LIBS "${CMAKE_MATCH_1}")
# The game's compiler adds its own choice of C runtime and unwinder.
list(FILTER RELAYKIT_NATIVE_LIBS EXCLUDE REGEX "^(-lc|-lgcc_s|/defaultlib:.*|msvcrt\\.lib)$")
list(REMOVE_DUPLICATES RELAYKIT_NATIVE_LIBS)
