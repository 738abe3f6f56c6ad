kcache_sources(sources store)
add_library(kcache_store STATIC ${sources})
target_link_libraries(kcache_store PUBLIC kcache_signing PkgConfig::sqlite3 PkgConfig::libzstd)

# The daemon's insides are a library for the sake of the tests.
kcache_sources(sources cache cache/remote pool server state)
add_library(kcache_daemon STATIC ${sources} log.c stream.c)
target_link_libraries(kcache_daemon PUBLIC kcache_store PkgConfig::libuv ${CMAKE_DL_LIBS})

add_executable(kcached main.c)
target_link_libraries(kcached PRIVATE kcache_daemon kcache_common)

kcache_sources(sources worker worker/files worker/jobs worker/pch)
add_executable(kcache-worker ${sources})
target_link_libraries(kcache-worker PRIVATE kcache_binary kcache_common PkgConfig::libseccomp)
# NVRTC must find the worker's fopen and stat before the C library's.
set_target_properties(kcache-worker PROPERTIES ENABLE_EXPORTS ON)

kcache_sources(sources remote)
add_executable(kcache-remote ${sources})
target_link_libraries(kcache-remote
    PRIVATE kcache_common kcache_signing PkgConfig::libcurl PkgConfig::jansson PkgConfig::libzstd)

install(TARGETS kcached kcache-worker kcache-remote)
