#include "bench/workload.h"

#include <absl/strings/str_join.h>

#include <filesystem>
#include <fstream>

#include "bench/random_suite.h"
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

Workload custom_from(const json& entry) {
  const std::string name = entry.at("custom");
  const fused::Input input = input_from(entry);
  return {.name = absl::StrCat(name, " ", describe(input)), .problem = custom_problem(name, input.shape, input.dtype)};
}

Workload workload_from(const json& entry, const std::string& suite) {
  Workload workload = entry.contains("program")  ? program_from(entry)
                      : entry.contains("custom") ? custom_from(entry)
                                                 : operator_from(entry);
  workload.suite = suite;
  workload.entry = entry.dump();
  for (const json& text : entry.value("layouts", json::array()))
    workload.layouts.push_back(RegisterLayout::parse(text));
  return workload;
}

}  // namespace

std::vector<Workload> read_workloads(const std::string& path, std::optional<DType> dtype) {
  std::ifstream file(path);
  if (!file) fail("cannot read ", path);
  std::vector<Workload> workloads;
  int number = 0;
  try {
    for (json& entry : json::parse(file)) {
      ++number;
      if (dtype && entry.contains("dtype")) entry["dtype"] = name_of(*dtype);
      if (dtype && std::ranges::count(workloads, entry.dump(), &Workload::entry) != 0) continue;
      workloads.push_back(workload_from(entry, std::filesystem::path(path).stem()));
    }
  } catch (const std::exception& error) {
    fail(path, number == 0 ? "" : absl::StrCat(", entry ", number), ": ", error.what());
  }
  return workloads;
}

std::vector<Workload> random_workloads(uint64_t seed, std::optional<DType> dtype) {
  std::vector<Workload> workloads;
  for (const json& entry : random_suite(seed, dtype)) workloads.push_back(workload_from(entry, "random"));
  return workloads;
}

}  // namespace onepass::bench
