# Defines the public targets, the same way for a source tree and for an installed package.

function(_relaykit_add_targets scope)
    cmake_parse_arguments(arg "" "INCLUDE_DIR;LIB_DIR;BIN_DIR;SHARED;SHARED_FILE;IMPORT_FILE;STATIC_FILE"
        "DEFINITIONS;NATIVE_LIBS" ${ARGN})

    set(static_targets relaykit::static)
    if(NOT arg_SHARED)
        list(APPEND static_targets relaykit::relaykit)
    elseif(arg_IMPORT_FILE)
        add_library(relaykit::relaykit SHARED IMPORTED ${scope})
        set_target_properties(relaykit::relaykit PROPERTIES
            IMPORTED_LOCATION "${arg_BIN_DIR}/${arg_SHARED_FILE}"
            IMPORTED_IMPLIB "${arg_LIB_DIR}/${arg_IMPORT_FILE}")
    else()
        set(soname "${arg_SHARED_FILE}")
        if(APPLE)
            set(soname "@rpath/${soname}")
        endif()
        add_library(relaykit::relaykit SHARED IMPORTED ${scope})
        set_target_properties(relaykit::relaykit PROPERTIES
            IMPORTED_LOCATION "${arg_LIB_DIR}/${arg_SHARED_FILE}"
            IMPORTED_SONAME "${soname}")
    endif()

    foreach(target IN LISTS static_targets)
        add_library(${target} STATIC IMPORTED ${scope})
        set_target_properties(${target} PROPERTIES
            IMPORTED_LOCATION "${arg_LIB_DIR}/${arg_STATIC_FILE}"
            INTERFACE_LINK_LIBRARIES "${arg_NATIVE_LIBS}")
    endforeach()
    set_target_properties(relaykit::relaykit relaykit::static PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${arg_INCLUDE_DIR}"
        INTERFACE_COMPILE_DEFINITIONS "${arg_DEFINITIONS}")

    # It brings relaykit::relaykit, unless the target being linked has the property RELAYKIT_STATIC.
    add_library(relaykit::gamelift INTERFACE IMPORTED ${scope})
    set_target_properties(relaykit::gamelift PROPERTIES
        INTERFACE_COMPILE_FEATURES cxx_std_17
        INTERFACE_LINK_LIBRARIES "$<IF:$<BOOL:$<TARGET_PROPERTY:RELAYKIT_STATIC>>,relaykit::static,relaykit::relaykit>")
endfunction()
