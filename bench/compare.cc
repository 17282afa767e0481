#include "bench/compare.h"

#include <future>

#include "device/cuda.h"
#include "device/cuda/gpu.h"
#include "device/runtime.h"
#include "examples/fused/rows.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

Tensor bits_of(const Tensor& x) {
  if (!is_float(x.dtype())) return x;
  return bitcast(x, is_half(x.dtype()) ? DType::Int16 : x.dtype() == DType::Float32 ? DType::Int32 : DType::Int64);
}

Tensor count_differing(const Tensor& a, const Tensor& b) { return count_nonzero(bits_of(a) != bits_of(b)); }

/// Of floats: the size of `trusted`, the mean gap, and the widest gap beyond an ulp. Else: how many differ.
Tensors distance(const Tensor& x, const Tensor& trusted) {
  if (!is_float(x.dtype())) return {count_differing(x, trusted)};
  const double ulp = x.dtype() == DType::BFloat16 ? 0x1p-7 : x.dtype() == DType::Float16 ? 0x1p-10 : 0;
  const Tensor size = abs(trusted.to(DType::Float32));
  const Tensor gap = abs(x.to(DType::Float32) - trusted.to(DType::Float32));
  return {mean(size), mean(gap), amax(gap - size * (ulp + fused::rows::kRelative))};
}

/// How many of `repeats` runs differ from `first`. It waits only at the end, so that the device stays busy.
int count_deviant_runs(const std::function<Tensors()>& run, const Tensors& first, int repeats) {
  std::vector<Tensors> counts(repeats);
  for (Tensors& differing : counts) {
    const Tensors results = run();
    realize(results);
    for (size_t i = 0; i < first.size(); ++i) differing.push_back(count_differing(results[i], first[i]).realize());
  }
  return static_cast<int>(std::ranges::count_if(counts, [](const Tensors& differing) {
    return std::ranges::any_of(differing, [](const Tensor& count) { return count.item() != 0; });
  }));
}

/// Two streams that start together some milliseconds from now. By then the host has filled them, so even the shortest
/// kernels meet.
std::array<cuda::StreamHandle, 2> held_streams(Device device) {
  if (device.kind != Device::Kind::Cuda) return {};
  const cuda::ContextScope scope(cuda::Gpu::find(device.index).primary_context());
  static const std::array kStreams = {cuda::create_stream(), cuda::create_stream()};
  Runtime& runtime = runtime_of(device);
  const std::shared_ptr<Memory> scratch = runtime.allocate(size_t{256} << 20);
  for (int i = 0; i < 64; ++i) runtime.zero(*scratch);
  cuda::Event cleared;
  cleared.record(std::bit_cast<cuda::StreamHandle>(current_stream(device)));
  for (const cuda::StreamHandle stream : kStreams) cleared.hold_up(stream);
  return kStreams;
}

}  // namespace

bool agree(const Tensors& results, const Tensors& trusted) {
  return std::ranges::equal(results, trusted, [](const Tensor& x, const Tensor& y) {
    const Tensors figures = distance(x, y);
    realize(figures);
    if (figures.size() == 1) return figures[0].item() == 0;
    const double slack = fused::rows::kRelative * figures[0].item();
    return figures[1].item() <= slack && figures[2].item() <= slack;
  });
}

void check_repeatable(const std::function<Tensors()>& run, const Tensors& first, int repeats) {
  if (const int deviant = count_deviant_runs(run, first, repeats)) {
    fail("the bits changed in ", deviant, " of ", repeats, " runs");
  }
  const Device device = first[0].device();
  const auto run_on = [&](cuda::StreamHandle stream) {
    const StreamGuard guard(device, stream);
    return count_deviant_runs(run, first, repeats);
  };
  const auto streams = held_streams(device);
  std::future<int> other = std::async(std::launch::async, run_on, streams[1]);
  const int here = run_on(streams[0]);
  if (const int deviant = here + other.get()) {
    fail("the bits changed in ", deviant, " of ", 2 * repeats, " runs on two streams");
  }
}

std::vector<Tensors> comparisons(const Tensors& results, bool for_agree, bool for_repeats) {
  std::vector<Tensors> graphs;
  for (const Tensor& x : results) {
    const auto stand_in = [&] { return empty(x.shape(), x.dtype(), x.device()); };
    if (for_agree) graphs.push_back(distance(stand_in(), stand_in()));
    if (for_repeats) graphs.push_back({count_differing(stand_in(), stand_in())});
  }
  return graphs;
}

}  // namespace onepass::bench
