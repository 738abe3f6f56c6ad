# The code that runs the tools is in the command, the hook and kcache-nvcc, but not the library.
kcache_sources(sources .)
add_library(kcache_tools STATIC ${sources})
target_link_libraries(kcache_tools PUBLIC kcache_build)
target_include_directories(kcache_tools PUBLIC ../client/include)
target_compile_definitions(kcache_tools PRIVATE "KCACHE_BIN_TO_LIB=\"${KCACHE_BIN_TO_LIB}\"")

add_executable(kcache-nvcc helper/main.c)
target_link_libraries(kcache-nvcc PRIVATE kcache_tools kcache_client kcache_binary kcache_common)

# This library is loaded into compilers, which have no sanitizer's runtime.
kcache_sources(sources trace)
set(base arena capture error file file_system hash memory path wait wrappers)
list(TRANSFORM base REPLACE .+ ../lib/base/\\0.c)
add_library(kcache-trace MODULE ${sources} ${base})
target_include_directories(kcache-trace SYSTEM PRIVATE ${libxxhash_INCLUDE_DIRS})
target_link_libraries(kcache-trace PRIVATE kcache_build ${CMAKE_DL_LIBS})
target_compile_options(kcache-trace PRIVATE -fno-sanitize=all)
target_link_options(kcache-trace PRIVATE -fno-sanitize=all LINKER:-z,defs)

install(TARGETS kcache-nvcc)
install(TARGETS kcache-trace DESTINATION ${CMAKE_INSTALL_LIBDIR})
