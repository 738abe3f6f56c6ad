# Finds the libraries that kcache builds with. NVRTC and the GPU driver are not among them, because
# both are loaded at run time. docs/operations.md lists the minimum versions too.
set(advice "scripts/setup installs what is needed, from Debian's packages or from conda-forge")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# Each minimum also becomes a macro, such as MINIMUM_SQLITE3, for the checks at run time.
set(KCACHE_MINIMUMS "")
foreach(need sqlite3=3.34 libcurl=7.76 libcrypto=1.1.1 libuv=1.41 libzstd=1.4.4 liblz4=1.9.2
        libelf=0.183 jansson=2.13 yaml-0.1=0.2.2 libseccomp=2.5 libxxhash=0.8)
    string(REGEX MATCH "^(.*)=(.*)$" need ${need})
    set(library ${CMAKE_MATCH_1})
    set(minimum ${CMAKE_MATCH_2})
    pkg_check_modules(${library} QUIET IMPORTED_TARGET ${library})
    if(NOT ${library}_FOUND)
        message(FATAL_ERROR "The development files of ${library} are missing: ${advice}.")
    elseif(${library}_VERSION VERSION_LESS minimum)
        message(FATAL_ERROR
            "${library} is ${${library}_VERSION}, but kcache needs ${minimum} or later: ${advice}.")
    endif()
    string(REGEX REPLACE "-.*" "" name ${library})
    string(TOUPPER ${name} name)
    list(APPEND KCACHE_MINIMUMS MINIMUM_${name}="${minimum}")
endforeach()
