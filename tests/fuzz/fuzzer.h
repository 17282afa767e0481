#pragma once

#include <cstdint>
#include <string>

#include "uop/device.h"

/// Random programs, each run fused under several layouts and compared with an op-by-op evaluation on the host.
namespace onepass::fuzz {

struct Options {
  /// sim also stands for some small simulators, on which little inputs need clusters, the grid and loops.
  Device device = Device::sim();
  int alternatives = 1;  ///< How many of a kernel's other candidate layouts to pin, at most.
  int random_layouts = 2;
  int shrink_attempts = 2000;
  bool is_batch_invariant = false;  ///< No layout is then pinned, and each seed also has a program for `check_batches`.
};

/// What was checked.
struct Tally {
  int64_t programs = 0;
  int64_t runs = 0;
  int64_t refused_pins = 0;
  int64_t elements = 0;        ///< Of the programs' outputs.
  int64_t sharp_elements = 0;  ///< Those that are known exactly, or to a few percent.

  Tally& operator+=(const Tally& other);
};

struct Outcome {
  Tally tally;
  std::string failure;  ///< Empty, or a small program in C++ and what went wrong with it.
};

/// Any number of threads may call it at once.
Outcome check_program(uint64_t seed, const Options& options);
/// The program of a seed, in C++.
std::string print_program(uint64_t seed);

}  // namespace onepass::fuzz
