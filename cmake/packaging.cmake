# Tells finish.cmake.in which kind of package is being built. CPack reads this file once for each
# package. finish.cmake.in cannot see CPack's variables, but it can see the environment.
set(ENV{KCACHE_PACKAGING} ${CPACK_GENERATOR})
