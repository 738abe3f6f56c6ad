cmake_minimum_required(VERSION 3.21)
project(kcache VERSION 2.0.0 DESCRIPTION "A cache of compiled CUDA kernels" LANGUAGES C)

option(KCACHE_TESTS "Build the tests and benchmarks, which need Check" OFF)
option(KCACHE_PORTABLE "Build for scripts/package, which ships the libraries too" OFF)
option(KCACHE_WERROR "Treat warnings as errors" OFF)
set(KCACHE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

if(KCACHE_TESTS)
    enable_language(CXX)
    set(CMAKE_CXX_STANDARD 17)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/build.cmake)

foreach(part lib binary signing client tools hook cli daemon)
    add_subdirectory(${part})
endforeach()
# Whoever builds against the library or the command needs the programs that they start.
add_dependencies(kcache_cli kcached kcache-worker kcache-remote kcache-nvcc kcache-trace)
add_dependencies(kcache kcache_cli)
add_dependencies(kcache_static kcache_cli)
include(cmake/kcacheFunctions.cmake)
include(cmake/install.cmake)

if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(examples)
endif()
if(KCACHE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
