#pragma once

#include "examples/fused/check.h"

namespace fused {

/// One of programs.h, with its float64 reference.
struct Example {
  std::string name;
  Problem problem;
};

/// Every program, on a matrix of that size.
std::vector<Example> catalog(int64_t rows, int64_t columns);

/// The program `name` on inputs of other shapes and dtypes. Throws if there is none, or if it has other inputs.
Problem find_program(const std::string& name, const std::vector<Input>& inputs);

}  // namespace fused
