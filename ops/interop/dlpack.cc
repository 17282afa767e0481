#include "ops/interop/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <bit>

#include "device/cuda.h"
#include "device/cuda/cuda_runtime.h"
#include "engine/realize.h"
#include "ops/creation.h"
#include "ops/internal/call.h"

namespace onepass {

using api::Call;
using api::describe;

namespace {

/// In the order of DType.
constexpr std::array<DLDataType, 15> kTypes = {{
    {kDLBool, 8, 1},
    {kDLUInt, 8, 1},
    {kDLInt, 8, 1},
    {kDLInt, 16, 1},
    {kDLInt, 32, 1},
    {kDLInt, 64, 1},
    {kDLFloat, 16, 1},
    {kDLBfloat, 16, 1},
    {kDLFloat, 32, 1},
    {kDLFloat, 64, 1},
    {kDLFloat8_e4m3fn, 8, 1},
    {kDLFloat8_e5m2, 8, 1},
    {kDLFloat8_e8m0fnu, 8, 1},
    {kDLComplex, 64, 1},
    {kDLComplex, 128, 1},
}};
static_assert(kTypes.size() == static_cast<size_t>(DType::Complex128) + 1);

DType element_dtype(DLDataType type) {
  const auto* found = std::ranges::find(kTypes, std::bit_cast<uint32_t>(type), std::bit_cast<uint32_t, DLDataType>);
  if (found == kTypes.end()) {
    fail<BufferError>("from_dlpack: no dtype has type code ", int{type.code}, " with ", int{type.bits}, " bits and ",
                      type.lanes, " lanes; cast the array first");
  }
  return static_cast<DType>(found - kTypes.begin());
}

Device device_of(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return Device::cpu();
    case kDLCUDA:
    case kDLCUDAManaged: return Device::cuda(device.device_id);
    default:
      fail<BufferError>("from_dlpack: cannot use device type ", static_cast<int>(device.device_type),
                        "; move the array to cpu or cuda");
  }
}

template <class Managed>
std::shared_ptr<Managed> adopt(Managed* managed) {
  if (managed == nullptr) fail<ValueError>("from_dlpack: the pointer is null");
  return {managed, [](Managed* owned) {
            if (owned->deleter != nullptr) owned->deleter(owned);
          }};
}

Tensor imported(const DLTensor& array, std::shared_ptr<void> owner, bool read_only) {
  if (array.ndim < 0 || array.ndim > kMaxRank) {
    fail<BufferError>("from_dlpack: rank ", array.ndim, " is not from 0 to ", kMaxRank);
  }
  BlobOptions options = {.owner = std::move(owner), .read_only = read_only};
  if (array.strides != nullptr) options.strides = Shape(array.strides, array.strides + array.ndim);
  void* first = std::bit_cast<void*>(std::bit_cast<uintptr_t>(array.data) + array.byte_offset);
  return from_blob(first, {array.shape, array.shape + array.ndim}, element_dtype(array.dtype), device_of(array.device),
                   std::move(options));
}

/// Counts among the exports of a memory while it is alive.
class ExportCount {
 public:
  explicit ExportCount(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) { ++memory_->exports; }
  ExportCount(const ExportCount&) = delete;
  ExportCount& operator=(const ExportCount&) = delete;
  ~ExportCount() { --memory_->exports; }

 private:
  std::shared_ptr<Memory> memory_;
};

/// An exported struct, with all that it points to.
template <class Managed>
struct Export {
  Tensor tensor;
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  std::optional<cuda::Loan> loan = std::nullopt;
  std::optional<ExportCount> count = std::nullopt;
  Managed managed = {};
};

template <class Managed>
Managed* exported(const Tensor& x, const ExportOptions& options) {
  constexpr bool kHasFlags = std::is_same_v<Managed, DLManagedTensorVersioned>;
  Call call("to_dlpack");
  const Dims& strides = call.take_concrete(x).window.strides;
  const Device device = x.device();
  if (device.kind == Device::Kind::Sim) {
    call.fail<BufferError>(describe(x), " is on ", device.str(), "; move it to cpu first");
  }

  const bool backward = std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; });
  const bool shareable = !backward && (kHasFlags || !x.is_read_only());
  const bool copy = options.copy.value_or(!shareable);
  if (!copy && !shareable) {
    call.fail<BufferError>(describe(x), backward ? " has a negative stride" : " is read-only",
                           ", so only a copy can be exported");
  }

  std::optional<StreamGuard> in_graph;
  if (options.stream && cuda::would_miss_capture(device, *options.stream)) in_graph.emplace(device, *options.stream);
  std::unique_ptr<Export<Managed>> result(new Export<Managed>{copy ? x.clone() : x});
  const Tensor& y = result->tensor;
  const UOp value = y.impl().base->lend();
  engine::report_faults(value);
  Managed& managed = result->managed;
  managed.dl_tensor = {.data = y.data(),
                       .device = {device.kind == Device::Kind::Cuda ? kDLCUDA : kDLCPU, device.index},
                       .ndim = static_cast<int32_t>(y.rank()),
                       .dtype = kTypes[static_cast<size_t>(y.dtype())],
                       .shape = result->shape.data(),
                       .strides = result->strides.data()};
  if constexpr (kHasFlags) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = (y.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) | (copy ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  }
  result->loan.emplace(device, engine::memory_of(value), options.stream, options.stream_owner);
  result->count.emplace(engine::memory_of(value));
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  managed.manager_ctx = result.release();
  return &managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  const std::shared_ptr owned = adopt(managed);
  if (const auto [major, minor] = owned->version; major != DLPACK_MAJOR_VERSION) {
    fail<BufferError>("from_dlpack: cannot read version ", major, ".", minor, "; ask the producer for version ",
                      DLPACK_MAJOR_VERSION);
  }
  return imported(owned->dl_tensor, owned, (owned->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
}

Tensor from_dlpack(DLManagedTensor* managed) {
  const std::shared_ptr owned = adopt(managed);
  return imported(owned->dl_tensor, owned, false);
}

DLManagedTensorVersioned* to_dlpack(const Tensor& x, const ExportOptions& options) {
  return exported<DLManagedTensorVersioned>(x, options);
}

DLManagedTensor* to_legacy_dlpack(const Tensor& x, const ExportOptions& options) {
  return exported<DLManagedTensor>(x, options);
}

}  // namespace onepass
