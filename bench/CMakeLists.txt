find_package(nlohmann_json REQUIRED)

# What the tests use too.
add_library(onepass_workloads STATIC combiners.cc compare.cc kernels.cc operators.cc random_suite.cc workload.cc)
target_link_libraries(onepass_workloads PUBLIC onepass_fused_programs PRIVATE onepass_internal nlohmann_json::nlohmann_json)

add_library(onepass_timing OBJECT cupti.cc stopwatch.cc)
set_target_properties(onepass_timing PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(onepass_timing PUBLIC onepass onepass_internal)

add_executable(onepass_bench
  accuracy.cc child.cc export.cc inputs.cc main.cc measure.cc overheads.cc products.cc report.cc supervisor.cc)
target_link_libraries(onepass_bench PRIVATE onepass_timing onepass_workloads
  absl::flags absl::flags_config absl::flags_parse absl::flags_usage nlohmann_json::nlohmann_json)

set_target_properties(onepass PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(onepass PRIVATE -fno-semantic-interposition)

# bench/peers looks for it beside onepass_bench. Its symbols stay its own, whatever else the process has loaded.
add_library(onepass_stopwatch MODULE stopwatch_library.cc)
target_link_libraries(onepass_stopwatch PRIVATE onepass_timing)
target_link_options(onepass_stopwatch PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
add_dependencies(onepass_bench onepass_stopwatch)
