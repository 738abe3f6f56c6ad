kcache_sources(sources .)
add_library(kcache_binary STATIC ${sources})
target_link_libraries(kcache_binary
    PUBLIC kcache_build PkgConfig::libelf PkgConfig::libzstd PkgConfig::liblz4 ${CMAKE_DL_LIBS})
