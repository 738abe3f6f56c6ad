# kcache_add_bundle(NAME MANIFEST file [OUTPUT file] [ARCHS arch...] [STRIP source|ptx|logs...])
#
# Adds the target NAME to the default build. The target compiles the kernels of a prewarm manifest
# into a bundle, and runs again whenever a source or a header changes. OUTPUT defaults to
# NAME.kcache in the current build folder.
function(kcache_add_bundle name)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "MANIFEST;OUTPUT" "ARCHS;STRIP")
    if(NOT given_MANIFEST OR given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR
            "Usage: kcache_add_bundle(NAME MANIFEST file [OUTPUT file] [ARCHS arch...] [STRIP part...])")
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

    add_custom_command(OUTPUT "${output}"
        COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
        COMMAND kcache::cli prewarm "${manifest}" -o "${output}" --depfile "${depfile}"
                ${given_ARCHS} ${given_STRIP}
        DEPENDS "${manifest}" kcache::cli
        DEPFILE "${depfile}"
        VERBATIM)
    add_custom_target(${name} ALL DEPENDS "${output}")
endfunction()
