add_library(kcache_proto OBJECT
    address.c arch.c arena.c buffer.c build_id.c channel.c config.c disk.c entry.c error.c folder.c
    frame.c hash.c match.c memory.c messages.c options.c parcel.c path.c printable.c quantity.c
    record.c settings.c site.c spelling.c toolchain.c wait.c
    file_system.c inheritance.c)
target_link_libraries(kcache_proto PUBLIC kcache_build ${CMAKE_DL_LIBS})
target_include_directories(kcache_proto SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
