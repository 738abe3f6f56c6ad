# Read by CPack for each package. finish.cmake.in sees none of its variables, but does see this.
set(ENV{KCACHE_PACKAGING} ${CPACK_GENERATOR})
