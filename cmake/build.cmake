# Defines kcache_build, an interface library with the compiler settings for all of kcache's targets.

# The build tree has the layout of an installation, so the programs find each other in either tree.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(RELATIVE_PATH KCACHE_LIB_TO_BIN ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
file(RELATIVE_PATH KCACHE_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
get_filename_component(CMAKE_LIBRARY_OUTPUT_DIRECTORY
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${KCACHE_BIN_TO_LIB} ABSOLUTE)
# The tarball and the wheel keep their copies of third-party libraries in this folder.
set(CMAKE_INSTALL_RPATH "$ORIGIN/${KCACHE_BIN_TO_LIB}/kcache")
set(CMAKE_BUILD_RPATH "$ORIGIN/${KCACHE_BIN_TO_LIB}")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(kcache_build INTERFACE)
target_include_directories(kcache_build INTERFACE ${PROJECT_SOURCE_DIR})
math(EXPR release "${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
target_compile_definitions(kcache_build INTERFACE
    _GNU_SOURCE KCACHE_RELEASE="${PROJECT_VERSION}" KCACHE_RELEASE_NUMBER=${release} ${KCACHE_MINIMUMS})
target_compile_options(kcache_build INTERFACE
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> -Wvla
    -Wno-missing-field-initializers $<$<BOOL:${KCACHE_WERROR}>:-Werror>)
target_link_libraries(kcache_build INTERFACE Threads::Threads)

if(KCACHE_SANITIZE)
    add_compile_options(-fsanitize=${KCACHE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -O1 -g1)
    add_link_options(-fsanitize=${KCACHE_SANITIZE})
endif()

# Sets VARIABLE to the C files that lie directly in the folders, so a new file needs no other edit.
function(kcache_sources variable)
    list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
    file(GLOB found CONFIGURE_DEPENDS ${patterns})
    set(${variable} ${found} PARENT_SCOPE)
endfunction()
