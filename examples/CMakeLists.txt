set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

add_executable(demo demo.c)
target_link_libraries(demo PRIVATE kcache kcache_build ${CMAKE_DL_LIBS})

add_executable(example_memoize memoize.c)
target_link_libraries(example_memoize PRIVATE kcache kcache_build)

# consumer/ is a project of its own, and is built here only to be checked.
if(KCACHE_TESTS)
    add_executable(consumer consumer/consumer.c)
    target_link_libraries(consumer PRIVATE kcache kcache_build)
endif()

# This one calls the driver itself, so it needs libcuda, or the toolkit's stub of it, to link.
find_library(CUDA_DRIVER_LIBRARY cuda
    HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES lib64/stubs lib/stubs)
if(CUDA_DRIVER_LIBRARY)
    get_filename_component(driver_folder ${CUDA_DRIVER_LIBRARY} DIRECTORY)
    add_executable(hello hello.c)
    # By flags rather than by path, or CMake would put the stub's folder in the run-time path.
    target_link_libraries(hello PRIVATE kcache kcache_build -L${driver_folder} -lcuda)
endif()

# The recipes use the CUDA runtime. They are built with the tests, which run them.
if(KCACHE_TESTS)
    find_package(CUDAToolkit QUIET)
endif()
if(TARGET CUDA::cudart_static)
    foreach(source ptx/ptx.c library/library.c plugins/plugins.c half/production.cpp scale.cpp
            tuning/tune.cpp tma/tma.c)
        get_filename_component(name ${source} NAME_WE)
        add_executable(example_${name} ${source})
        target_link_libraries(example_${name} PRIVATE kcache CUDA::cudart_static)
        set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
    endforeach()
    target_link_libraries(example_tma PRIVATE -L${driver_folder} -lcuda)
endif()
