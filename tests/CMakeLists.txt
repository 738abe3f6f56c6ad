pkg_check_modules(check REQUIRED IMPORTED_TARGET check)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(RELATIVE_PATH build_to_source ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})

# The library's insides, for the tests that look at them.
add_library(kcache_inside STATIC support/plain.c)
target_link_libraries(kcache_inside PUBLIC kcache_client kcache_common)

add_library(kcache_test STATIC support/compile.c support/database.c support/farm.c support/manual_client.c
    support/process.c support/server.c support/test.c)
target_link_libraries(kcache_test PUBLIC
    kcache_inside PkgConfig::check PkgConfig::jansson PkgConfig::sqlite3 PkgConfig::libzstd m)
target_compile_definitions(kcache_test PRIVATE BUILD_TO_SOURCE="${build_to_source}")

add_library(fake_driver SHARED support/fake_driver.c support/fake_driver_cache.c)
target_link_libraries(fake_driver PRIVATE kcache_build)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY fake)

add_library(file_probe MODULE support/file_probe.c)
target_link_libraries(file_probe PRIVATE kcache_build ${CMAKE_DL_LIBS})

add_library(network_home MODULE support/network_home.c)
target_link_libraries(network_home PRIVATE kcache_build)

add_library(tsan_close OBJECT support/tsan_close.c)
target_link_libraries(tsan_close PRIVATE kcache_build)
if(KCACHE_SANITIZE MATCHES thread)
    set(tsan_close tsan_close)
    target_link_libraries(kcached PRIVATE tsan_close)
endif()

# kcache_other_daemon(NAME NUMBER) is the daemon, with another release number.
function(kcache_other_daemon name number)
    add_executable(${name} ../daemon/main.c ../daemon/server/config.c)
    target_link_libraries(${name} PRIVATE kcache_daemon kcache_common ${tsan_close})
    target_compile_options(${name} PRIVATE -UKCACHE_RELEASE_NUMBER -DKCACHE_RELEASE_NUMBER=${number})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
kcache_other_daemon(kcached-older 1)
kcache_other_daemon(kcached-newer 999999)

# kcache_suite(NAME SOURCE...) is one program of Check tests, and one test to ctest.
function(kcache_suite name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE kcache_test)
    set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

kcache_suite(unit unit/capacity.c unit/sandbox.c unit/remote_client.c unit/stream.c unit/prewarm_file.c
    unit/parsing.c unit/presentation.c unit/wire.c
    ../cli/output/diff.c ../cli/prewarm/prewarm_file.c ../cli/prewarm/yaml.c ../daemon/worker/sandbox.c)
target_link_libraries(unit
    PRIVATE kcache_binary kcache_daemon kcache_common PkgConfig::libseccomp PkgConfig::yaml-0.1)

kcache_suite(http unit/http.c ../daemon/remote/aws_credentials.c ../daemon/remote/http.c
    ../daemon/remote/aws_role.c ../daemon/remote/s3.c ../daemon/remote/aws_signature.c ../daemon/remote/web.c)
target_link_libraries(http PRIVATE kcache_common PkgConfig::libcurl PkgConfig::libcrypto)
target_link_options(http PRIVATE LINKER:--wrap=curl_easy_setopt)

foreach(name abuse allocation architectures bundles cli concurrency config damage discovery disk
        formats host images import io kills labels launch library lifecycle link memoize misses mounts
        precompiled prefetch prewarm property published releases remote rewrite servers service staleness store users values versions)
    kcache_suite(${name} system/${name}.c)
endforeach()
set_tests_properties(allocation architectures bundles cli concurrency config damage discovery disk formats images
    import io kills labels launch library lifecycle link misses precompiled property published releases rewrite
    staleness store users values PROPERTIES LABELS whole_under_asan)
set_tests_properties(servers property precompiled PROPERTIES COST 60)
kcache_suite(property_in_container system/property.c)
target_compile_definitions(property_in_container PRIVATE IN_PID_NAMESPACE=1)
target_link_libraries(import PRIVATE kcache_binary)
target_link_options(allocation PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
target_sources(io PRIVATE support/faulty_vfs.c)
target_link_libraries(io PRIVATE kcache_store kcache_common)

add_executable(kcache-soak soak/soak.c)
target_link_libraries(kcache-soak PRIVATE kcache_inside)
foreach(name soak soak_unpublished)
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soak/run.sh ${PROJECT_BINARY_DIR} 40 16 1)
endforeach()
set_tests_properties(soak_unpublished PROPERTIES ENVIRONMENT KCACHE_PUBLISH=0)

add_executable(caller support/caller.c)
target_link_libraries(caller PRIVATE kcache_build ${CMAKE_DL_LIBS})

kcache_suite(gpu gpu/authoring.c gpu/device.c gpu/features.c gpu/samples.c)
# This suite measures the GPU's free memory, which any other test on the GPU would change.
set_tests_properties(gpu PROPERTIES RUN_SERIAL ON)
kcache_suite(gpu_hopper gpu/device.c gpu/hopper.c)

add_executable(kcache-bench bench/disk.c bench/hits.c bench/launches.c bench/launches.cpp bench/main.c bench/misses.c
    bench/scale.c bench/setup.c bench/throughput.c bench/timing.c gpu/device.c)
target_link_libraries(kcache-bench PRIVATE kcache_inside PkgConfig::sqlite3)

# kcache_fuzz(NAME SOURCE...) is a libFuzzer target, or without libFuzzer a replay of its corpus.
function(kcache_fuzz name)
    add_executable(fuzz_${name} fuzz/entry.c fuzz/${name}.c ${ARGN})
    target_link_libraries(fuzz_${name}
        PRIVATE kcache_binary kcache_signing kcache_common PkgConfig::yaml-0.1 PkgConfig::libzstd)
    if(KCACHE_SANITIZE MATCHES fuzzer)
        target_compile_definitions(fuzz_${name} PRIVATE KCACHE_FUZZ)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    endif()
    file(GLOB corpus CONFIGURE_DEPENDS fuzz/corpus/${name}/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${corpus})
endfunction()

foreach(name frame message fatbin cubin options published)
    kcache_fuzz(${name})
endforeach()
kcache_fuzz(keys)
kcache_fuzz(object ../daemon/remote/object.c ../daemon/remote/marks.c)
file(GLOB s3_sources ../daemon/remote/aws_*.c)
kcache_fuzz(listing ../daemon/remote/object.c ../daemon/remote/s3.c ../daemon/remote/web.c ${s3_sources})
target_link_libraries(fuzz_listing PRIVATE PkgConfig::libcurl PkgConfig::jansson)
kcache_fuzz(manifest ../cli/prewarm/prewarm_file.c ../cli/prewarm/yaml.c)


function(kcache_tools_test name)
    add_test(NAME tools_${name} COMMAND python3 -B -m unittest test_${name}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tools)
    set_tests_properties(tools_${name} PROPERTIES TIMEOUT 900 COST 50 ENVIRONMENT
        "KCACHE_TEST_BUILD=${PROJECT_BINARY_DIR};KCACHE_TEST_SANITIZE=${KCACHE_SANITIZE}")
endfunction()

foreach(name calls compiler fleet leaks leases loss outputs remote settings signing staleness)
    kcache_tools_test(${name})
endforeach()
set_tests_properties(tools_leaks tools_leases tools_outputs tools_remote property_in_container
    PROPERTIES LABELS whole_under_asan)

# A sanitizer must be the first library loaded, and these load ours into programs that have none.
if(NOT KCACHE_SANITIZE)
    kcache_suite(exec system/exec.c)
    add_test(NAME soak_fleet COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/soak/fleet.py ${PROJECT_BINARY_DIR} 100 1)
    kcache_tools_test(agreement)
    kcache_tools_test(authoring)
    kcache_tools_test(builds)
    kcache_tools_test(cupy)
    kcache_tools_test(driver)
    kcache_tools_test(folders)
    kcache_tools_test(gpu)
    kcache_tools_test(host)
    kcache_tools_test(jax)
    kcache_tools_test(signals)
    kcache_tools_test(summary)
    kcache_tools_test(surroundings)
    kcache_tools_test(triton)
    kcache_tools_test(triton_start)
    kcache_tools_test(inductor)
    add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run.sh ${PROJECT_BINARY_DIR})
    add_test(NAME docs COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/project/docs.py
        ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    foreach(name aarch64 install julia old_libraries packages portable)
        add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/${name}.sh
            ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
        set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
    foreach(part c pycuda cupy)
        add_test(NAME recipes_${part} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/recipes.sh
            ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${part})
        set_tests_properties(recipes_${part} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
    set_tests_properties(portable packages old_libraries aarch64 exec PROPERTIES COST 100) # The longest start first.
endif()
