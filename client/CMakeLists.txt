file(GLOB_RECURSE standard_headers CONFIGURE_DEPENDS std_headers/*)
add_custom_command(OUTPUT standard_headers.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/std_headers
            -DPROCESSOR=${CMAKE_SYSTEM_PROCESSOR}
            -DOUTPUT=standard_headers.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${standard_headers} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)

kcache_sources(sources . compile compile/jobs gpu transport)
add_library(kcache_client OBJECT ${sources} standard_headers.c)
target_include_directories(kcache_client PUBLIC include)
target_link_libraries(kcache_client PUBLIC kcache_build ${CMAKE_DL_LIBS})
set_source_files_properties(transport/spawn.c PROPERTIES COMPILE_DEFINITIONS
    "KCACHE_LIB_TO_BIN=\"${KCACHE_LIB_TO_BIN}\";KCACHE_INSTALLED_BIN=\"${CMAKE_INSTALL_FULL_BINDIR}\"")

add_library(kcache SHARED)
add_library(kcache::kcache ALIAS kcache)
target_link_libraries(kcache PRIVATE kcache_client kcache_common)
target_include_directories(kcache INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# The library stays loaded after dlclose, because a prefetch may still be running in it.
target_link_options(kcache PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/kcache.map LINKER:-z,nodelete)
set_target_properties(kcache PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/kcache.map)

# The static library is one object with its inner names made local, so none can clash with an
# application's.
set(objects $<TARGET_OBJECTS:kcache_client> $<TARGET_OBJECTS:kcache_common>)
add_custom_command(OUTPUT kcache.o
    COMMAND ${CMAKE_LINKER} -r -o kcache.o ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden kcache.o
    DEPENDS kcache_client kcache_common ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(kcache_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/kcache.o)
add_library(kcache::static ALIAS kcache_static)
target_include_directories(kcache_static INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(kcache_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(kcache_static PROPERTIES OUTPUT_NAME kcache EXPORT_NAME static LINKER_LANGUAGE C
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# The code that runs nvcc and ptxas is in the command, the hook and kcache-nvcc, but not the library.
kcache_sources(sources tools)
add_library(kcache_tools STATIC ${sources})
target_link_libraries(kcache_tools PUBLIC kcache_build)
target_include_directories(kcache_tools PUBLIC include)
target_compile_definitions(kcache_tools PRIVATE "KCACHE_BIN_TO_LIB=\"${KCACHE_BIN_TO_LIB}\"")

add_executable(kcache-nvcc tools/helper/main.c)
target_link_libraries(kcache-nvcc PRIVATE kcache_tools kcache_client kcache_code kcache_common)

# This library is loaded into compilers, which have no sanitizer's runtime.
kcache_sources(sources trace)
add_library(kcache-trace MODULE ${sources} ../lib/base/hash.c)
target_include_directories(kcache-trace SYSTEM PRIVATE ${libxxhash_INCLUDE_DIRS})
target_link_libraries(kcache-trace PRIVATE kcache_build ${CMAKE_DL_LIBS})
target_compile_options(kcache-trace PRIVATE -fno-sanitize=all)
target_link_options(kcache-trace PRIVATE -fno-sanitize=all)

kcache_sources(sources cli cli/commands cli/output cli/prewarm)
add_executable(kcache_cli ${sources})
target_link_libraries(kcache_cli
    PRIVATE kcache_tools kcache_client kcache_common PkgConfig::jansson PkgConfig::yaml-0.1)
set_target_properties(kcache_cli PROPERTIES OUTPUT_NAME kcache EXPORT_NAME cli)
add_executable(kcache::cli ALIAS kcache_cli)
set_source_files_properties(cli/commands/exec.c PROPERTIES COMPILE_DEFINITIONS
    "KCACHE_BIN_TO_LIB=\"${KCACHE_BIN_TO_LIB}\"")

# The hook has a copy of the library inside, so that it cannot meet another release in a program.
kcache_sources(sources hook hook/nvrtc)
add_library(kcache-hook MODULE ${sources})
target_link_libraries(kcache-hook PRIVATE kcache_tools kcache_client kcache_common)
target_link_options(kcache-hook PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hook/hook.map LINKER:-Bsymbolic-functions)

# The hook runs its own copy of the Python package, so that a program needs none installed.
file(GLOB python_modules CONFIGURE_DEPENDS python/kcache/*.py)
foreach(module ${python_modules})
    cmake_path(GET module FILENAME name)
    configure_file(${module} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/kcache/python/${name} COPYONLY)
endforeach()
install(FILES ${python_modules} DESTINATION ${CMAKE_INSTALL_LIBDIR}/kcache/python)

install(TARGETS kcache kcache_static kcache_cli EXPORT kcacheTargets
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS kcache-nvcc)
install(TARGETS kcache-hook kcache-trace DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES include/kcache.h include/kcache.hpp TYPE INCLUDE)
