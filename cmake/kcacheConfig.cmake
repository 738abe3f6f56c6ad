include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/kcacheTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kcacheFunctions.cmake")
