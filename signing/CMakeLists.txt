kcache_sources(sources .)
add_library(kcache_signing STATIC ${sources})
target_link_libraries(kcache_signing PUBLIC kcache_build PkgConfig::libcrypto)
target_compile_definitions(kcache_signing PRIVATE $<$<BOOL:${KCACHE_PORTABLE}>:KCACHE_PORTABLE>)
