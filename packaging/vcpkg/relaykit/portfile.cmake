# Builds the checkout that holds this port: vcpkg install relaykit --overlay-ports=packaging/vcpkg
cmake_path(SET SOURCE_PATH NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../..")
if(NOT EXISTS "${SOURCE_PATH}/cmake/manifest.cmake")
    message(FATAL_ERROR "This port builds the checkout around it, so use it in place: packaging/vcpkg of relaykit.")
endif()

include("${SOURCE_PATH}/cmake/manifest.cmake")
# The build looks for Rust too, but vcpkg would leave its message in a log.
include("${SOURCE_PATH}/cmake/cargo.cmake")

string(COMPARE EQUAL "${VCPKG_LIBRARY_LINKAGE}" dynamic shared)
# Debug and Release get the same library, so they share one build of it.
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}" OPTIONS
    -DRELAYKIT_SHARED=${shared} -DRELAYKIT_BUILD_TESTS=OFF "-DRELAYKIT_CARGO=${RELAYKIT_CARGO}"
    "-DRELAYKIT_CARGO_TARGET_DIR=${CURRENT_BUILDTREES_DIR}/cargo")
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/relaykit)
vcpkg_fixup_pkgconfig()

file(REMOVE_RECURSE
    "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share" "${CURRENT_PACKAGES_DIR}/share/licenses")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE-MIT" "${SOURCE_PATH}/LICENSE-APACHE")
