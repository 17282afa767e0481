find_package(nlohmann_json REQUIRED)

# What the tests use too.
add_library(onepass_workloads STATIC combiners.cc compare.cc operators.cc random_suite.cc workload.cc)
target_link_libraries(onepass_workloads PUBLIC onepass_fused_programs PRIVATE nlohmann_json::nlohmann_json)

add_executable(onepass_bench
  accuracy.cc child.cc cupti.cc inputs.cc main.cc measure.cc overheads.cc report.cc stopwatch.cc supervisor.cc)
target_link_libraries(onepass_bench PRIVATE
  onepass_workloads absl::flags absl::flags_config absl::flags_parse absl::flags_usage nlohmann_json::nlohmann_json)
