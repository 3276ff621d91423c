cmake_minimum_required(VERSION 3.21)
project(relaykit_example_play LANGUAGES CXX)

find_package(relaykit REQUIRED)
find_package(CURL 7.66 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(play play.cpp backend.cpp)
target_compile_features(play PRIVATE cxx_std_17)
target_link_libraries(play PRIVATE relaykit::relaykit CURL::libcurl nlohmann_json::nlohmann_json)

# The other end of the stand-in game. Like any game server, it knows nothing of relaykit.
add_executable(game-server game_server.cpp)
target_compile_features(game-server PRIVATE cxx_std_17)
