# Makes a test case of each ```cpp block in README.md and docs/*.md. A block is a function body, or a program whose main
# has no `return`. It sees what samples.h declares. If it says "cuda" without asking whether that is "available", it
# runs only with a GPU.
set(ONEPASS_MANUAL ${PROJECT_SOURCE_DIR} CACHE PATH "The tree whose samples are tested, such as that of a release")
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${ONEPASS_MANUAL} ${ONEPASS_MANUAL}/*.md ${ONEPASS_MANUAL}/docs/*.md)

set(unit "#include \"tests/docs/samples.h\"\n")
foreach(page IN LISTS pages)
  set(path ${ONEPASS_MANUAL}/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} rest)
  set(line 1)
  while(TRUE)
    string(FIND "${rest}" "```cpp\n" start)
    if(start EQUAL -1)
      break()
    endif()
    math(EXPR start "${start} + 7")
    string(SUBSTRING "${rest}" 0 ${start} before)
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(REGEX REPLACE "[^\n]+" "" newlines "${before}")
    string(LENGTH "${newlines}" count)
    math(EXPR line "${line} + ${count}")

    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} code)
    string(REGEX REPLACE "#include [^\n]*|int main\\(\\)" "" code "${code}")
    set(macro SAMPLE)
    if(code MATCHES "cuda" AND NOT code MATCHES "available")
      set(macro CUDA_SAMPLE)
    endif()
    string(APPEND unit "${macro}(\"${page}:${line}\") {\n#line ${line} \"${page}\"\n${code}}\n")
  endwhile()
endforeach()
# Passing through a variable keeps an @ in a sample as it is. The file is rewritten only if it changes.
file(CONFIGURE OUTPUT samples.cc CONTENT "@unit@" @ONLY)

add_library(onepass_samples OBJECT ${CMAKE_CURRENT_BINARY_DIR}/samples.cc)
set_target_properties(onepass_samples PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # Not for clang-tidy.
target_compile_options(onepass_samples PRIVATE -O0)
target_link_libraries(onepass_samples PRIVATE onepass onepass_internal doctest::doctest)
