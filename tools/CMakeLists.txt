# The code that runs the tools is in the command, the hook and kcache-nvcc, but not the library.
kcache_sources(sources .)
add_library(kcache_tools STATIC ${sources})
target_link_libraries(kcache_tools PUBLIC kcache_build)
target_include_directories(kcache_tools PUBLIC ../client/include)
target_compile_definitions(kcache_tools PRIVATE "KCACHE_BIN_TO_LIB=\"${KCACHE_BIN_TO_LIB}\"")

add_executable(kcache-nvcc helper/main.c)
target_link_libraries(kcache-nvcc PRIVATE kcache_tools kcache_client kcache_binary kcache_common)

# This library is loaded into compilers, which have no sanitizer's runtime. So it has its own build of
# what it needs from lib/base, which the linter need not see a second time.
set(base arena capture error file file_system hash memory path wait wrappers)
list(TRANSFORM base REPLACE .+ ../lib/base/\\0.c)
add_library(kcache_trace_base OBJECT ${base})
set_target_properties(kcache_trace_base PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(kcache_trace_base SYSTEM PUBLIC ${libxxhash_INCLUDE_DIRS})
target_link_libraries(kcache_trace_base PUBLIC kcache_build ${CMAKE_DL_LIBS})
target_compile_options(kcache_trace_base PRIVATE -fno-sanitize=all)

kcache_sources(sources trace)
add_library(kcache-trace MODULE ${sources})
target_link_libraries(kcache-trace PRIVATE kcache_trace_base)
target_compile_options(kcache-trace PRIVATE -fno-sanitize=all)
target_link_options(kcache-trace PRIVATE -fno-sanitize=all LINKER:-z,defs)

install(TARGETS kcache-nvcc)
install(TARGETS kcache-trace DESTINATION ${CMAKE_INSTALL_LIBDIR})
