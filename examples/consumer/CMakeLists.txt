# A project that uses kcache: an installed one, or else the one at KCACHE_URL.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(KCACHE_URL)
    include(FetchContent)
    FetchContent_Declare(kcache GIT_REPOSITORY ${KCACHE_URL} GIT_TAG main)
    FetchContent_MakeAvailable(kcache)
else()
    find_package(kcache 2.0 REQUIRED)
endif()

kcache_add_bundle(kernels MANIFEST kernels.yaml STRIP source logs)

add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE kcache::kcache)
