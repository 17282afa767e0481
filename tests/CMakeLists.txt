find_package(doctest REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/tests/(fuzz|package|python)/")
add_subdirectory(docs)
add_subdirectory(fuzz)
add_executable(onepass_tests ${sources} fuzz/fuzz_test.cc)
onepass_unite_folders(onepass_tests)
# The tests' time is in the library and the kernels, so optimising them would only slow the build.
target_compile_options(onepass_tests PRIVATE -O0)
target_link_libraries(onepass_tests PRIVATE onepass onepass_internal doctest::doctest nlohmann_json::nlohmann_json)
target_link_libraries(onepass_tests PRIVATE onepass_fuzzer onepass_llama_model onepass_samples onepass_workloads)
set_source_files_properties(examples/fused_test.cc PROPERTIES
  COMPILE_DEFINITIONS ONEPASS_WORKLOADS="${PROJECT_SOURCE_DIR}/bench/workloads")

# Apart from its folder's unit, since cuda.h renames functions with macros. Without the toolkit, it is skipped.
set_source_files_properties(device/cuda_abi_test.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
find_path(CUDA_HEADERS cudaTypedefs.h PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(onepass_tests SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

# The files with tests of threads, so that ThreadSanitizer's build need not compile the rest.
add_executable(onepass_thread_tests EXCLUDE_FROM_ALL
  main.cc engine/faults_test.cc engine/kernel_cache_test.cc engine/threads_test.cc ops/gradients_test.cc
  ops/operators_test.cc ops/tapes_test.cc ops/tensor_test.cc support/reference.cc)
target_link_libraries(onepass_thread_tests PRIVATE onepass onepass_internal doctest::doctest)
set_property(TARGET onepass_thread_tests PROPERTY EXPORT_COMPILE_COMMANDS OFF)
