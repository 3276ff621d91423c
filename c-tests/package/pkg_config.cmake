# A game builds against the moved package with a compiler and pkg-config alone.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

set(ENV{PKG_CONFIG_PATH} "${MOVED_PREFIX}/${LIBDIR}/pkgconfig")
file(MAKE_DIRECTORY "${WORK_DIR}/pkg_config")

foreach(package relaykit relaykit-static)
    run("${PKG_CONFIG}" --modversion ${package})
    expect_equal("Version of ${package}" "${output}" ${VERSION})
    run("${PKG_CONFIG}" --cflags --libs ${package})
    separate_arguments(flags UNIX_COMMAND "${output}")
    # The static programs must run without it.
    if(package STREQUAL relaykit)
        list(APPEND flags "-Wl,-rpath,${MOVED_PREFIX}/${LIBDIR}")
    endif()
    foreach(language c cpp)
        set(program "${WORK_DIR}/pkg_config/${package}-${language}")
        run(${COMPILER_${language}} -Wall -Wextra -Werror -pedantic "${CONSUMER_DIR}/game.${language}" ${flags}
            -o "${program}")
        run(${EMULATOR} "${program}")
    endforeach()
endforeach()
