cmake_minimum_required(VERSION 3.21...3.31)
project(hot_path LANGUAGES C CXX)

add_subdirectory(../.. relaykit)
find_package(Threads REQUIRED)

# It is not timed, so it shares the tests' build.
set(target_dir "${relaykit_SOURCE_DIR}/target")
set(egress "${target_dir}/debug/examples/libhot_path_egress.a")
add_custom_target(egress VERBATIM BYPRODUCTS "${egress}" WORKING_DIRECTORY "${relaykit_SOURCE_DIR}"
    COMMAND "${RELAYKIT_CARGO}" rustc --locked --package relaykit --example hot_path_egress --target-dir "${target_dir}"
        -- -C opt-level=2)

add_executable(hot_path main.cpp baseline.cpp)
target_compile_features(hot_path PRIVATE cxx_std_17)
target_compile_options(hot_path PRIVATE -Wall -Wextra -Werror)
target_link_libraries(hot_path PRIVATE relaykit::relaykit Threads::Threads "${egress}" ${CMAKE_DL_LIBS})
add_dependencies(hot_path egress)
