# No header of onepass includes these, but its library links to them.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(TBB)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/onepass-targets.cmake)
