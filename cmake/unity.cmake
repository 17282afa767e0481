if(CMAKE_UNITY_BUILD)
  # GCC takes every included file for a header, in which file-local types would be a fault.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

# Under CMAKE_UNITY_BUILD, compiles each of a target's top folders as one unit. Most of a file's time goes to the
# headers, so this makes a build from scratch, and clang-tidy, several times as fast. In return, names that are local to
# a file must still differ within its folder.
function(onepass_unite_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE relative)
    if(relative MATCHES "^([^/]+)/")
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${CMAKE_MATCH_1})
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
endfunction()
