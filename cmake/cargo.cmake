# Finds cargo, or says what to install. Sets RELAYKIT_CARGO and RELAYKIT_RUST_HOST. The vcpkg port runs it too.

set(remedy "Install it with rustup (https://rustup.rs), or set RELAYKIT_CARGO to the path of cargo.")

# An IDE's PATH often lacks rustup's directory.
find_program(RELAYKIT_CARGO cargo
    PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin"
    NO_CMAKE_FIND_ROOT_PATH DOC "The cargo that builds relaykit")
if(NOT RELAYKIT_CARGO)
    message(FATAL_ERROR "relaykit needs Rust ${RELAYKIT_OLDEST_RUST} or later, and cargo was not found. ${remedy}")
endif()

execute_process(COMMAND "${RELAYKIT_CARGO}" --version --verbose
    WORKING_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}" OUTPUT_VARIABLE about ERROR_VARIABLE complaint)
if(NOT about MATCHES "^cargo ([0-9.]+)")
    message(FATAL_ERROR "relaykit needs Rust ${RELAYKIT_OLDEST_RUST} or later, and ${RELAYKIT_CARGO} does not run. "
        "${remedy}\n${complaint}")
elseif(CMAKE_MATCH_1 VERSION_LESS RELAYKIT_OLDEST_RUST)
    message(FATAL_ERROR "relaykit needs Rust ${RELAYKIT_OLDEST_RUST} or later, and ${RELAYKIT_CARGO} is "
        "${CMAKE_MATCH_1}. Run `rustup update`, or set RELAYKIT_CARGO to a newer cargo.")
endif()

string(REGEX MATCH "host: ([^\r\n]+)" line "${about}")
set(RELAYKIT_RUST_HOST "${CMAKE_MATCH_1}")
