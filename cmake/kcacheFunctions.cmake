# The functions that kcache's CMake package gives to a project. docs/shipping.md describes them.

# Appends FLAG and each item of the list named ITEMS to the list `flags`. An item may itself be a list,
# or a generator expression that gives one.
function(kcache_flags_append flag items)
    foreach(item IN LISTS ${items})
        if(item MATCHES "\\$<")
            string(REPLACE ";" "$<SEMICOLON>" item "${item}")
            list(APPEND flags "$<$<NOT:$<STREQUAL:${item},>>:${flag}$<JOIN:${item},$<SEMICOLON>${flag}>>")
        elseif(NOT item STREQUAL "")
            list(TRANSFORM item PREPEND ${flag})
            list(APPEND flags ${item})
        endif()
    endforeach()
    set(flags "${flags}" PARENT_SCOPE)
endfunction()

# kcache_add_bundle(NAME MANIFEST file [OUTPUT file] [ARCHS arch...] [STRIP source|ptx|logs...]
#                   [INCLUDE_DIRECTORIES folder...] [DEFINITIONS NAME=VALUE...])
#
# Adds the target NAME to the default build. The target compiles the kernels of a prewarm manifest
# into a bundle, and runs again whenever a source or a header changes. OUTPUT defaults to
# NAME.kcache in the current build folder.
function(kcache_add_bundle name)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "MANIFEST;OUTPUT" "ARCHS;STRIP;INCLUDE_DIRECTORIES;DEFINITIONS")
    if(NOT given_MANIFEST OR given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR
            "Usage: kcache_add_bundle(NAME MANIFEST file [OUTPUT file] [ARCHS arch...] [STRIP part...] "
            "[INCLUDE_DIRECTORIES folder...] [DEFINITIONS NAME=VALUE...])")
    endif()
    if(NOT given_OUTPUT)
        set(given_OUTPUT ${name}.kcache)
    endif()
    get_filename_component(manifest "${given_MANIFEST}" ABSOLUTE)
    get_filename_component(output "${given_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    get_filename_component(folder "${output}" DIRECTORY)
    set(depfile "${CMAKE_CURRENT_BINARY_DIR}/${name}.d")
    list(TRANSFORM given_ARCHS PREPEND --arch=)
    list(TRANSFORM given_STRIP PREPEND --strip=)
    set(flags "")
    kcache_flags_append(-I given_INCLUDE_DIRECTORIES)
    kcache_flags_append(-D given_DEFINITIONS)

    add_custom_command(OUTPUT "${output}"
        COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
        COMMAND kcache::cli prewarm "${manifest}" -o "${output}" --replace --depfile "${depfile}"
                ${given_ARCHS} ${given_STRIP} ${flags}
        DEPENDS "${manifest}" kcache::cli
        DEPFILE "${depfile}"
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        COMMAND_EXPAND_LISTS VERBATIM)
    add_custom_target(${name} ALL DEPENDS "${output}")
endfunction()

# kcache_embed_fatbin(TARGET NAME SOURCE file ARCHS arch... [KERNELS name...] [OPTIONS option...]
#                     [INCLUDE_DIRECTORIES folder...] [DEFINITIONS NAME=VALUE...])
#
# Compiles the source into a fatbin, and gives the target the header NAME.fatbin.h, which defines the
# array NAME_fatbin. Both are made again whenever the source or one of its headers changes.
function(kcache_embed_fatbin target name)
    cmake_parse_arguments(PARSE_ARGV 2 given "" SOURCE
        "ARCHS;KERNELS;OPTIONS;INCLUDE_DIRECTORIES;DEFINITIONS")
    if(NOT given_SOURCE OR NOT given_ARCHS OR given_UNPARSED_ARGUMENTS
            OR NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
        message(FATAL_ERROR "Usage: kcache_embed_fatbin(TARGET NAME SOURCE file ARCHS arch... "
            "[KERNELS name...] [OPTIONS option...] [INCLUDE_DIRECTORIES folder...] "
            "[DEFINITIONS NAME=VALUE...]), where NAME is a C identifier")
    endif()
    get_filename_component(source "${given_SOURCE}" ABSOLUTE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.fatbins")
    set(fatbin "${folder}/${name}.fatbin")
    list(TRANSFORM given_ARCHS PREPEND --arch=)
    list(TRANSFORM given_KERNELS PREPEND --kernel=)
    set(flags "")
    kcache_flags_append(-I given_INCLUDE_DIRECTORIES)
    kcache_flags_append(-D given_DEFINITIONS)

    add_custom_command(OUTPUT "${fatbin}" "${fatbin}.h"
        COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
        COMMAND kcache::cli compile "${source}" -o "${fatbin}" --depfile "${fatbin}.d"
                ${given_ARCHS} ${given_KERNELS} ${flags} -- ${given_OPTIONS}
        COMMAND ${CMAKE_COMMAND} "-DFATBIN=${fatbin}" -DNAME=${name}
                -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kcacheEmbed.cmake"
        DEPENDS "${source}" kcache::cli
        DEPFILE "${fatbin}.d"
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        COMMAND_EXPAND_LISTS VERBATIM)
    # A custom command runs only for the targets of its own folder, which TARGET may not be in.
    add_custom_target(${target}.${name}.fatbin DEPENDS "${fatbin}.h")
    add_dependencies(${target} ${target}.${name}.fatbin)
    target_include_directories(${target} PRIVATE "${folder}")
endfunction()
