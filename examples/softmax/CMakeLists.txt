add_executable(onepass_softmax main.cc)
target_link_libraries(onepass_softmax PRIVATE onepass::onepass)
