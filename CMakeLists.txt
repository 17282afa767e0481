cmake_minimum_required(VERSION 3.22)
project(onepass VERSION 0.1.0 LANGUAGES CXX)

option(ONEPASS_DEVELOP "Build the tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(ONEPASS_INSTALL "Install the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_EXTENSIONS OFF)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(cmake/unity.cmake)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> -ffp-contract=off)

find_package(absl REQUIRED)
find_package(xxHash REQUIRED)
find_package(Threads REQUIRED)
find_package(TBB REQUIRED)

# What code inside the project compiles against. Users see only <onepass/onepass.h>.
add_library(onepass_internal INTERFACE)
target_include_directories(onepass_internal INTERFACE ${PROJECT_SOURCE_DIR})
set(libraries
  absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector absl::node_hash_map
  absl::str_format absl::strings
  absl::cleanup TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(onepass_internal INTERFACE ${libraries} xxHash::xxhash)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS uop/*.cc rewrite/*.cc renderer/*.cc device/*.cc engine/*.cc ops/*.cc)
add_library(onepass ${sources})
add_library(onepass::onepass ALIAS onepass)
onepass_unite_folders(onepass)
target_compile_features(onepass PUBLIC cxx_std_20)
target_link_libraries(onepass PRIVATE $<BUILD_INTERFACE:onepass_internal> ${libraries})
# Fit to go into a user's shared library or the Python module, with calls inside it still inlined.
set_target_properties(onepass PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(onepass PRIVATE -fno-semantic-interposition)
file(CONFIGURE OUTPUT include/onepass/onepass.h CONTENT "#include \"${PROJECT_SOURCE_DIR}/onepass.h\"\n")
target_include_directories(onepass PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

if(ONEPASS_INSTALL)
  include(cmake/install.cmake)
endif()
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(python)
endif()
if(ONEPASS_DEVELOP)
  add_subdirectory(examples/custom_reductions)
  add_subdirectory(examples/fused)
  add_subdirectory(examples/softmax)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
