# Stands in for a copy of Abseil's sources. It defines targets as that does, with the system's libraries behind them.
find_package(PkgConfig REQUIRED)
foreach(name cleanup flat_hash_map flat_hash_set function_ref inlined_vector node_hash_map str_format strings)
  pkg_check_modules(${name} REQUIRED QUIET absl_${name})
  add_library(absl_${name} INTERFACE)
  target_link_libraries(absl_${name} INTERFACE ${${name}_LINK_LIBRARIES})
  add_library(absl::${name} ALIAS absl_${name})
endforeach()
