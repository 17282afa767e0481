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

# An application that adds onepass as a subdirectory may have its own copies.
if(NOT TARGET absl::strings)
  find_package(absl REQUIRED)
endif()
if(NOT TARGET TBB::tbb)
  find_package(TBB REQUIRED)
endif()
if(NOT TARGET xxHash::xxhash)
  find_package(xxHash REQUIRED)
endif()
find_package(Threads REQUIRED)

# What code inside the project compiles against. Users see only <onepass/onepass.h>.
add_library(onepass_internal INTERFACE)
target_include_directories(onepass_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(onepass_internal SYSTEM INTERFACE
  ${PROJECT_SOURCE_DIR}/third_party/dlpack/include ${PROJECT_SOURCE_DIR}/third_party/nvtx/include)
set(abseil
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector absl::node_hash_map
  absl::str_format absl::strings)
set(libraries TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(onepass_internal INTERFACE ${abseil} ${libraries} xxHash::xxhash)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS uop/*.cc rewrite/*.cc renderer/*.cc device/*.cc engine/*.cc ops/*.cc)
add_library(onepass ${sources})
add_library(onepass::onepass ALIAS onepass)
onepass_unite_folders(onepass)
target_compile_features(onepass PUBLIC cxx_std_20)
target_link_libraries(onepass PRIVATE $<BUILD_INTERFACE:onepass_internal> ${libraries})
# Fit to go into a user's shared library or the Python module, with calls inside it still inlined.
set_target_properties(onepass PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(onepass PRIVATE -fno-semantic-interposition)
if(BUILD_SHARED_LIBS)
  # Before 1.0, each minor version may change the ABI.
  set_target_properties(onepass PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
else()
  # Each shared library that links it keeps its copy to itself. The linker's option covers the instances of standard
  # templates, which the compiler always makes visible.
  set_target_properties(onepass PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_link_options(onepass INTERFACE LINKER:--exclude-libs,libonepass.a)
endif()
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
  add_subdirectory(examples/llama)
  add_subdirectory(examples/softmax)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
