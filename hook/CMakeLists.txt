# The hook has a copy of the library inside, so that it cannot meet another release in a program.
kcache_sources(sources . driver nvrtc)
add_library(kcache-hook MODULE ${sources})
target_link_libraries(kcache-hook PRIVATE kcache_tools kcache_client kcache_common)
target_link_options(kcache-hook PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hook.map LINKER:-Bsymbolic-functions)

install(TARGETS kcache-hook DESTINATION ${CMAKE_INSTALL_LIBDIR})

# The hook runs its own copy of the Python package, so that a program needs none installed.
set(package ${PROJECT_SOURCE_DIR}/python/kcache)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${package} ${package}/*.py)
foreach(module ${modules})
    configure_file(${package}/${module} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/kcache/python/${module} COPYONLY)
endforeach()
install(DIRECTORY ${package}/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/kcache/python
    FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
