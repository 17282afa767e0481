# A user's project. It takes onepass from where it is installed, or from ONEPASS_SOURCE if that is set.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(ONEPASS_SOURCE)
  add_subdirectory(${ONEPASS_SOURCE} ${ONEPASS_SOURCE}/build-embedded)
else()
  find_package(onepass 0.1 REQUIRED)
endif()

add_executable(user main.cc)
target_link_libraries(user PRIVATE onepass::onepass)
