#include "bench/export.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "uop/fail.h"
#include "uop/scalar.h"

namespace onepass::bench {
namespace {

using nlohmann::json;

void append(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  std::ofstream file(path, std::ios::binary | std::ios::app);
  if (!file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush()) {
    fail("cannot write ", path.string());
  }
}

/// About a thousand elements. An odd step does not keep to one column.
json sample_of(const Tensor& x) {
  const int size = size_of(x.dtype());
  const auto host = runtime_of(Device::cpu()).allocate(x.numel() * size);
  x.read(host->data());
  const int64_t step = x.numel() / 1024 | 1;
  std::vector<double> values;
  for (int64_t i = 0; i < x.numel(); i += step) {
    values.push_back(decode(read_element(static_cast<std::byte*>(host->data()) + i * size, x.dtype()), x.dtype()));
  }
  return {{"step", step}, {"values", values}};
}

}  // namespace

void export_workload(const std::string& folder, const Workload& workload, const InputPool::Inputs& inputs,
                     const Tensors& results) {
  const std::filesystem::path root = folder;
  json line = {{"suite", workload.suite},
               {"name", workload.name},
               {"entry", json::parse(workload.entry)},
               {"device", results[0].device().str()}};
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    const auto& [name, array] = inputs.arrays[i];
    if (!exists(root / name)) append(root / name, array);
    line["inputs"].push_back({{"file", name},
                              {"offset", inputs.on_host[i] - array.data()},
                              {"bytes", workload.problem.inputs[i].bytes()},
                              {"shape", inputs.tensors[i].shape()},
                              {"dtype", name_of(inputs.tensors[i].dtype())}});
  }
  for (const Tensor& result : results) line["samples"].push_back(sample_of(result));
  const std::string text = line.dump() + "\n";
  append(root / "workloads.jsonl", std::as_bytes(std::span(text)));
}

}  // namespace onepass::bench
