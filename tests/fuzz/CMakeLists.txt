add_library(onepass_fuzzer STATIC
  array.cc batches.cc builder.cc cell.cc elementwise_moves.cc folds.cc fuzzer.cc inputs.cc product_moves.cc
  reduction_moves.cc scatter_moves.cc selection_moves.cc view_moves.cc)
set_property(TARGET onepass_fuzzer PROPERTY UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(onepass_fuzzer PRIVATE -O1)
target_link_libraries(onepass_fuzzer PUBLIC onepass onepass_internal)

add_executable(onepass_fuzz main.cc)
target_link_libraries(onepass_fuzz PRIVATE
  onepass_fuzzer absl::failure_signal_handler absl::flags absl::flags_config absl::flags_parse absl::flags_usage absl::time)
