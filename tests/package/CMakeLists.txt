# A user's project. It takes onepass from where it is installed, or from ONEPASS_SOURCE if that is set.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(OWN_ABSEIL STREQUAL subdirectory)
  add_subdirectory(abseil)
elseif(OWN_ABSEIL STREQUAL package)
  find_package(absl REQUIRED)
endif()

if(ONEPASS_SOURCE)
  add_subdirectory(${ONEPASS_SOURCE} ${ONEPASS_SOURCE}/build-for-${OWN_ABSEIL})
else()
  find_package(onepass 0.1 REQUIRED)
endif()

add_executable(user main.cc)
target_link_libraries(user PRIVATE onepass::onepass)

# scripts/test-package copies its source out of README.md.
add_executable(readme readme.cc)
target_compile_options(readme PRIVATE -UNDEBUG)
target_link_libraries(readme PRIVATE onepass::onepass)

if(OWN_ABSEIL)
  add_executable(with_abseil with_abseil.cc)
  target_link_libraries(with_abseil PRIVATE onepass::onepass absl::flat_hash_map absl::strings)
  return()
endif()

add_library(add MODULE plugin.cc)
target_compile_definitions(add PRIVATE OPERATOR=+)
target_link_libraries(add PRIVATE onepass::onepass)
add_library(multiply MODULE plugin.cc)
target_compile_definitions(multiply PRIVATE OPERATOR=*)
target_link_libraries(multiply PRIVATE onepass::onepass)
add_executable(plugin_host plugin_host.cc)
find_package(Threads REQUIRED)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# For softmax.py: a libtbb.so.12 of the future, and a library that needs it.
file(CONFIGURE OUTPUT newer_tbb.cc CONTENT "int tbb_year() { return 2099; }")
file(CONFIGURE OUTPUT needs_newer_tbb.cc CONTENT [[int tbb_year(); extern "C" int needs_newer_tbb() { return tbb_year(); }]])
add_library(newer_tbb SHARED ${PROJECT_BINARY_DIR}/newer_tbb.cc)
set_target_properties(newer_tbb PROPERTIES OUTPUT_NAME tbb SOVERSION 12 LIBRARY_OUTPUT_DIRECTORY future)
add_library(needs_newer_tbb MODULE ${PROJECT_BINARY_DIR}/needs_newer_tbb.cc)
target_link_libraries(needs_newer_tbb PRIVATE newer_tbb)
