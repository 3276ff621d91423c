# A console port adds relaykit as a subdirectory and leaves out the features `net` and `native`.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

# The dev profile builds in a folder of its own, so the other tests' library stays up to date.
set(dir "${WORK_DIR}/subdirectory")
test_consumer("${dir}" "-DRELAYKIT_PATH=${SOURCE_DIR}" -DRELAYKIT_FEATURES= -DRELAYKIT_CARGO_PROFILE=dev)

if(EXECUTABLE_FORMAT STREQUAL ELF)
    exports_of(exported "${dir}/relaykit/lib/librelaykit.so")
    if("relaykit_now_us" IN_LIST exported)
        message(FATAL_ERROR "The library has a clock, so it was built with `net`")
    endif()
endif()
