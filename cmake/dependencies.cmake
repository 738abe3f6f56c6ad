# Finds the libraries that kcache builds with. NVRTC and the GPU driver are not among them, because
# both are loaded at run time.
set(advice "scripts/setup installs what is missing on Debian and Ubuntu")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(library libuv sqlite3 libzstd liblz4 libelf jansson libcurl yaml-0.1 libseccomp)
    pkg_check_modules(${library} QUIET IMPORTED_TARGET ${library})
    if(NOT ${library}_FOUND)
        message(FATAL_ERROR "The development files of ${library} are missing: ${advice}.")
    endif()
endforeach()

foreach(header xxhash uthash)
    string(TOUPPER ${header} name)
    find_path(${name}_INCLUDE_DIR ${header}.h)
    if(NOT ${name}_INCLUDE_DIR)
        message(FATAL_ERROR "${header}.h is missing: ${advice}.")
    endif()
endforeach()
