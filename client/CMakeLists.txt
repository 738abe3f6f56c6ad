file(GLOB_RECURSE standard_headers CONFIGURE_DEPENDS files/std_headers/*)
add_custom_command(OUTPUT standard_headers.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/files/std_headers
            -DPROCESSOR=${CMAKE_SYSTEM_PROCESSOR}
            -DOUTPUT=standard_headers.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${standard_headers} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)

kcache_sources(sources . files gpu plan plan/jobs request transport)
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
set_target_properties(kcache PROPERTIES SOVERSION 1
    VERSION 1.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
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

install(TARGETS kcache kcache_static EXPORT kcacheTargets
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/kcache.h include/kcache.hpp TYPE INCLUDE)
