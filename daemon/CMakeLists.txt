add_library(kcache_store STATIC
    store/accounts.c store/audit.c store/blobs.c store/catalog.c store/entries.c store/eviction.c
    store/file.c store/labels.c store/schema.c store/scope.c store/search.c store/sql.c)
target_link_libraries(kcache_store PUBLIC kcache_build PkgConfig::sqlite3 PkgConfig::libzstd)

# The daemon's insides, and below the readers of code, are libraries for the sake of the tests.
add_library(kcache_daemon STATIC
    link.c log.c
    cache/arrival.c cache/cache.c cache/call.c cache/courier.c cache/explanation.c cache/flight.c
    cache/hot.c cache/inspection.c cache/lane.c cache/ledger.c cache/lookup.c cache/metrics.c
    cache/tier.c
    pool/capacity.c pool/pool.c
    server/adoption.c server/home.c server/manager.c server/policy.c server/server.c server/session.c)
target_link_libraries(kcache_daemon PUBLIC kcache_store PkgConfig::libuv ${CMAKE_DL_LIBS})

add_executable(kcached main.c)
target_link_libraries(kcached PRIVATE kcache_daemon kcache_proto)

add_library(kcache_code STATIC
    worker/container.c worker/cubin.c worker/fatbin.c worker/ptx.c worker/signature.c
    worker/symbols.c)
target_link_libraries(kcache_code
    PUBLIC kcache_build PkgConfig::libelf PkgConfig::libzstd PkgConfig::liblz4 ${CMAKE_DL_LIBS})

add_executable(kcache-worker
    worker/complaint.c worker/confinement.c worker/import.c worker/intercept.c worker/job.c worker/library.c
    worker/linker.c worker/main.c worker/module_id.c worker/nvrtc.c worker/precompiled.c worker/prefix.c worker/remedy.c
    worker/supplier.c worker/view.c)
target_link_libraries(kcache-worker PRIVATE kcache_code kcache_proto PkgConfig::libseccomp)
# NVRTC must find the worker's fopen and stat before the C library's.
set_target_properties(kcache-worker PROPERTIES ENABLE_EXPORTS ON)

add_executable(kcache-remote
    remote/credentials.c remote/exchange.c remote/folder.c remote/http.c remote/main.c
    remote/object.c)
target_link_libraries(kcache-remote
    PRIVATE kcache_proto PkgConfig::libcurl PkgConfig::jansson PkgConfig::libzstd)

install(TARGETS kcached kcache-worker kcache-remote)
