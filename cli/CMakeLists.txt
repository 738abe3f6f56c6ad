kcache_sources(sources . commands output prewarm)
add_executable(kcache_cli ${sources})
target_link_libraries(kcache_cli
    PRIVATE kcache_tools kcache_client kcache_common PkgConfig::jansson PkgConfig::yaml-0.1)
set_target_properties(kcache_cli PROPERTIES OUTPUT_NAME kcache EXPORT_NAME cli)
add_executable(kcache::cli ALIAS kcache_cli)
set_source_files_properties(commands/exec.c PROPERTIES COMPILE_DEFINITIONS
    "KCACHE_BIN_TO_LIB=\"${KCACHE_BIN_TO_LIB}\"")

install(TARGETS kcache_cli EXPORT kcacheTargets)
