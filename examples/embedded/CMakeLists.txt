# A program that has its kernel inside it, and needs no kcache where it runs.
cmake_minimum_required(VERSION 3.21)
project(embedded C CXX)

find_package(kcache 2.0 REQUIRED)
find_package(CUDAToolkit REQUIRED)

add_executable(embedded embedded.c)
target_link_libraries(embedded PRIVATE CUDA::cuda_driver)
kcache_embed_fatbin(embedded fill SOURCE fill.cu ARCHS sm_80 sm_90
    INCLUDE_DIRECTORIES include DEFINITIONS STEP=2)
set_target_properties(embedded PROPERTIES SKIP_BUILD_RPATH ON) # The driver's stub is only for linking.
