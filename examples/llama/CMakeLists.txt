find_package(nlohmann_json REQUIRED)

# What the tests use too.
add_library(onepass_llama_model STATIC checkpoint.cc generate.cc model.cc)
target_link_libraries(onepass_llama_model PUBLIC onepass onepass_internal PRIVATE nlohmann_json::nlohmann_json)

add_executable(onepass_llama main.cc)
target_link_libraries(onepass_llama PRIVATE onepass_llama_model
  absl::flags absl::flags_config absl::flags_parse absl::flags_usage)
