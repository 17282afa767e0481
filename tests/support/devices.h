#pragma once

#include <doctest/doctest.h>

#include "device/cuda.h"
#include "device/runtime.h"

namespace onepass::testing {

inline bool has_warpgroup_gpu() { return cuda_available() && runtime_of(Device::cuda()).limits().warpgroups; }

}  // namespace onepass::testing

#define ONEPASS_CASE_ON(name, body, kind, skipped) \
  TEST_CASE(name " [" #kind "]" * doctest::skip(skipped)) { body(onepass::Device::kind()); }

#define ONEPASS_CASES_ON_HARDWARE(name, body) \
  static void body(onepass::Device device);   \
  ONEPASS_CASE_ON(name, body, cpu, false)     \
  ONEPASS_CASE_ON(name, body, cuda, !onepass::cuda_available())

#define ONEPASS_HARDWARE_TEST(name, body) \
  ONEPASS_CASES_ON_HARDWARE(name, body)   \
  static void body(const onepass::Device device)

#define ONEPASS_DEVICE_TEST(name, body)   \
  ONEPASS_CASES_ON_HARDWARE(name, body)   \
  ONEPASS_CASE_ON(name, body, sim, false) \
  static void body(const onepass::Device device)

#define ONEPASS_PIPELINE_TEST(name, body)                                   \
  static void body(onepass::Device device);                                 \
  ONEPASS_CASE_ON(name, body, cuda, !onepass::testing::has_warpgroup_gpu()) \
  ONEPASS_CASE_ON(name, body, sim, false)                                   \
  static void body(const onepass::Device device)

/// The test cases "name [cpu]", "name [cuda]" and "name [sim]", whose body follows and sees `device`. The one on cuda
/// is skipped without a GPU.
#define DEVICE_TEST(name) ONEPASS_DEVICE_TEST(name, DOCTEST_ANONYMOUS(device_test_))
/// The same without sim, for inputs too large to interpret.
#define HARDWARE_TEST(name) ONEPASS_HARDWARE_TEST(name, DOCTEST_ANONYMOUS(device_test_))
/// The same without cpu, for wgmma and TMA. The one on cuda needs sm_90.
#define PIPELINE_TEST(name) ONEPASS_PIPELINE_TEST(name, DOCTEST_ANONYMOUS(device_test_))
