#include "bench/workload.h"

#include <absl/strings/str_join.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "examples/fused/catalog.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

using nlohmann::json;

fused::Input input_from(const json& entry) {
  fused::Input input = {entry.at("shape").get<Shape>(), parse_dtype(entry.at("dtype"))};
  if (input.shape.empty() || std::ranges::min(input.shape) < 1 || is_complex(input.dtype)) {
    fail("an input must have at least one axis, no size below 1, and a real dtype");
  }
  return input;
}

std::string describe(const fused::Input& input) {
  return absl::StrCat(short_name_of(input.dtype), "[", absl::StrJoin(input.shape, ","), "]");
}

Workload operator_from(const json& entry) {
  const std::string op = entry.at("op");
  const fused::Input input = input_from(entry);
  const json& dim = entry.at("dim");
  const bool keepdim = entry.value("keepdim", false);
  const Axes axes = dim.is_null() ? Axes(std::nullopt) : dim.is_array() ? Axes(dim.get<Shape>()) : dim.get<int64_t>();
  return {.name = absl::StrCat(op, " ", describe(input), " dim=", dim.is_null() ? "all" : dim.dump(),
                               keepdim ? " keepdim" : ""),
          .problem = operator_problem(op, input.shape, input.dtype, axes, keepdim)};
}

Workload program_from(const json& entry) {
  const std::string program = entry.at("program");
  std::vector<fused::Input> inputs;
  for (const json& input : entry.at("inputs")) inputs.push_back(input_from(input));
  fused::Problem problem = fused::find_program(program, inputs);
  return {.name = absl::StrCat(program, " ", describe(inputs[0])), .problem = std::move(problem)};
}

}  // namespace

std::vector<Workload> read_workloads(const std::string& path) {
  std::ifstream file(path);
  if (!file) fail("cannot read ", path);
  std::vector<Workload> workloads;
  try {
    for (const json& entry : json::parse(file)) {
      Workload workload = entry.contains("program") ? program_from(entry) : operator_from(entry);
      workload.suite = std::filesystem::path(path).stem();
      for (const json& text : entry.value("layouts", json::array())) {
        workload.layouts.push_back(RegisterLayout::parse(text));
      }
      workloads.push_back(std::move(workload));
    }
  } catch (const std::exception& error) {
    fail(path, ", entry ", workloads.size() + 1, ": ", error.what());
  }
  return workloads;
}

}  // namespace onepass::bench
