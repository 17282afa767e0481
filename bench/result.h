#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace onepass::bench {

/// One way of running a workload.
struct Timing {
  std::string layout;  ///< Of each kernel.
  int kernels = 0;
  double microseconds = 0;  ///< 0 if it was not timed.
  double share = 0;         ///< The floor's time over this one.
  std::string error;        ///< What went wrong, if anything did.
};

struct Result {
  std::string suite;
  std::string name;
  int64_t bytes_read = 0;  ///< The size of the inputs.
  int64_t bytes_written = 0;
  double floor_microseconds = 0;
  Timing chosen;  ///< With default settings.
  std::vector<Timing> alternatives;
  int repeats = 0;  ///< How many runs gave the first one's bits, alone and then on each of two streams.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timing, layout, kernels, microseconds, share, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, suite, name, bytes_read, bytes_written, floor_microseconds, chosen,
                                   alternatives, repeats)

}  // namespace onepass::bench
