# A game that gets relaykit as source or as a package, and links each target.
cmake_minimum_required(VERSION 3.21...3.31)
project(consumer C CXX)

if(RELAYKIT_URL)
    include(FetchContent)
    FetchContent_Declare(relaykit GIT_REPOSITORY "${RELAYKIT_URL}" GIT_TAG ${RELAYKIT_COMMIT})
    FetchContent_MakeAvailable(relaykit)
elseif(RELAYKIT_PATH)
    add_subdirectory("${RELAYKIT_PATH}" relaykit EXCLUDE_FROM_ALL)
else()
    # Twice, as happens when a game and one of its libraries both ask.
    find_package(relaykit ${WANTED_VERSION} REQUIRED)
    find_package(relaykit REQUIRED)
endif()

if(TARGET test_basics)
    message(FATAL_ERROR "relaykit added its own tests to the game's build")
endif()

enable_testing()
if(NOT MSVC)
    add_compile_options(-Wall -Wextra -Werror -pedantic)
endif()

function(add_game name source library)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${library})
    add_test(NAME ${name} COMMAND ${name})
    if(WIN32)
        add_custom_command(TARGET ${name} POST_BUILD VERBATIM COMMAND "${CMAKE_COMMAND}" -E copy_if_different
            "$<TARGET_FILE:relaykit::relaykit>" "$<TARGET_FILE_DIR:${name}>")
    endif()
endfunction()

set(CMAKE_CXX_STANDARD 17)
foreach(library relaykit static)
    add_game(c_${library} game.c relaykit::${library})
    add_game(cpp_${library} game.cpp relaykit::${library})
endforeach()

# The target must raise the standard by itself.
set(CMAKE_CXX_STANDARD 11)
add_game(gamelift_shared game.cpp relaykit::gamelift)
add_game(gamelift_static game.cpp relaykit::gamelift)
set_target_properties(gamelift_static PROPERTIES RELAYKIT_STATIC ON)
target_compile_definitions(gamelift_shared PRIVATE USES_GAMELIFT)
