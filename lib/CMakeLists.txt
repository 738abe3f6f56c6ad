kcache_sources(sources base config cuda ../proto)
add_library(kcache_common OBJECT ${sources})
target_link_libraries(kcache_common PUBLIC kcache_build ${CMAKE_DL_LIBS})
# xxHash is compiled in from its header, so that libkcache needs no other library.
target_include_directories(kcache_common SYSTEM PRIVATE ${libxxhash_INCLUDE_DIRS})
