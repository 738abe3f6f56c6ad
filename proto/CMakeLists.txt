add_library(kcache_proto OBJECT
    address.c arch.c arena.c buffer.c build_id.c channel.c entry.c error.c frame.c hash.c memory.c
    messages.c options.c path.c printable.c record.c settings.c)
target_link_libraries(kcache_proto PUBLIC kcache_build)
target_include_directories(kcache_proto SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
