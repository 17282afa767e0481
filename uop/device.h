#pragma once

#include <cstdint>
#include <string>

namespace onepass {

/// Where a tensor lives and its kernels run.
struct Device {
  enum class Kind : uint8_t { Cpu, Cuda, Sim };

  Kind kind = Kind::Cpu;
  int index = 0;

  static constexpr Device cpu() { return {Kind::Cpu, 0}; }
  static constexpr Device cuda(int index = 0) { return {Kind::Cuda, index}; }
  /// The simulator: it checks and runs GPU programs on the host.
  static constexpr Device sim() { return {Kind::Sim, 0}; }
  /// Reads "cpu", "sim", "cuda" or "cuda:N". Throws on anything else.
  static Device parse(const std::string& name);

  [[nodiscard]] std::string str() const;
  bool operator==(const Device&) const = default;
};

}  // namespace onepass
