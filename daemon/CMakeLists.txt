add_library(kcache_daemon STATIC
    link.c log.c
    cache/cache.c cache/call.c cache/explanation.c cache/flight.c cache/hot.c cache/inspection.c
    cache/lane.c cache/ledger.c cache/lookup.c
    pool/capacity.c pool/pool.c
    server/home.c server/server.c server/session.c
    store/accounts.c store/blobs.c store/catalog.c store/entries.c store/eviction.c store/schema.c
    store/search.c store/sql.c)
target_link_libraries(kcache_daemon
    PUBLIC kcache_build PkgConfig::libuv PkgConfig::sqlite3 PkgConfig::libzstd)

add_executable(kcached main.c)
target_link_libraries(kcached PRIVATE kcache_daemon kcache_proto)

# The readers of code are a library of their own, for the tests.
add_library(kcache_code STATIC
    worker/container.c worker/cubin.c worker/fatbin.c worker/ptx.c worker/signature.c
    worker/symbols.c)
target_link_libraries(kcache_code
    PUBLIC kcache_build PkgConfig::libelf PkgConfig::libzstd PkgConfig::liblz4 ${CMAKE_DL_LIBS})

add_executable(kcache-worker
    worker/complaint.c worker/import.c worker/intercept.c worker/job.c worker/library.c
    worker/linker.c worker/main.c worker/nvrtc.c worker/remedy.c worker/view.c)
target_link_libraries(kcache-worker PRIVATE kcache_code kcache_proto)
# NVRTC must find the worker's fopen and stat before the C library's.
set_target_properties(kcache-worker PROPERTIES ENABLE_EXPORTS ON)

install(TARGETS kcached kcache-worker)
