# The functions that kcache's CMake package gives to a project. docs/shipping.md describes them.

# Sets VARIABLE to the -I and -D flags for the calling function's INCLUDE_DIRECTORIES and
# DEFINITIONS. An item may be a generator expression that gives a list.
function(kcache_compile_flags variable)
    set(flags "")
    foreach(folder IN LISTS given_INCLUDE_DIRECTORIES)
        if(folder MATCHES "^\\$<")
            list(APPEND flags "$<$<NOT:$<STREQUAL:${folder},>>:-I$<JOIN:${folder},$<SEMICOLON>-I>>")
        else()
            get_filename_component(folder "${folder}" ABSOLUTE)
            list(APPEND flags "-I${folder}")
        endif()
    endforeach()
    foreach(definition IN LISTS given_DEFINITIONS)
        if(definition MATCHES "^\\$<")
            list(APPEND flags "$<$<NOT:$<STREQUAL:${definition},>>:-D$<JOIN:${definition},$<SEMICOLON>-D>>")
        else()
            list(APPEND flags "-D${definition}")
        endif()
    endforeach()
    set(${variable} "${flags}" PARENT_SCOPE)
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
    kcache_compile_flags(flags)

    add_custom_command(OUTPUT "${output}"
        COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
        COMMAND kcache::cli prewarm "${manifest}" -o "${output}" --depfile "${depfile}"
                ${given_ARCHS} ${given_STRIP} ${flags}
        DEPENDS "${manifest}" kcache::cli
        DEPFILE "${depfile}"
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
    kcache_compile_flags(flags)

    add_custom_command(OUTPUT "${fatbin}" "${fatbin}.h"
        COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
        COMMAND kcache::cli compile "${source}" -o "${fatbin}" --depfile "${fatbin}.d"
                ${given_ARCHS} ${given_KERNELS} ${flags} -- ${given_OPTIONS}
        COMMAND ${CMAKE_COMMAND} "-DFATBIN=${fatbin}" -DNAME=${name}
                -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kcacheEmbed.cmake"
        DEPENDS "${source}" kcache::cli
        DEPFILE "${fatbin}.d"
        COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE "${fatbin}.h")
    target_include_directories(${target} PRIVATE "${folder}")
endfunction()
