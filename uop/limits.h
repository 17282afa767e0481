#pragma once

namespace onepass {

constexpr int kWarpLanes = 32;
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpLanes;

/// The bytes that one Fetch can move.
constexpr int kNarrowestFetch = 4;
constexpr int kWidestFetch = 16;

/// All that the compiler knows about a device. The defaults are an H100's.
struct DeviceLimits {
  bool gpu = true;
  int vector_bytes = 16;  ///< The widest access of one thread.
  int multiprocessors = 132;
  int threads_per_block = 1024;
  int threads_per_multiprocessor = 2048;
  int registers_per_multiprocessor = 65536;
  int shared_bytes_per_block = 48 * 1024;
  int shared_bytes_on_request = 227 * 1024;  ///< For a block that asks when it is launched.
  int blocks_per_cluster = 16;               ///< 1 before sm_90.
  bool fast_float64 = true;                  ///< At half the rate of float32, as in a data centre's GPUs.
  bool warpgroups = true;                    ///< It has wgmma and TMA, as only sm_90 does.

  /// The widest CPU. Its cores are not counted, so that the order of a sum does not depend on how many run it.
  static constexpr DeviceLimits cpu() {
    return {.gpu = false, .vector_bytes = 64, .multiprocessors = 64, .threads_per_block = 1, .blocks_per_cluster = 1};
  }
};

}  // namespace onepass
