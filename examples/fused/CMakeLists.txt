# The programs, their float64 references and the checker, which the tests and the benchmark use too.
add_library(onepass_fused_programs STATIC catalog.cc check.cc reference.cc)
target_link_libraries(onepass_fused_programs PUBLIC onepass onepass_internal)

add_executable(onepass_fused main.cc)
target_link_libraries(onepass_fused PRIVATE onepass_fused_programs)
