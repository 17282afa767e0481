#include "ops/interop/dlpack.h"

#include <algorithm>
#include <array>
#include <bit>

#include "device/cuda/cuda_runtime.h"
#include "engine/realize.h"
#include "ops/creation.h"
#include "ops/internal/call.h"
#include "ops/interop/dlpack_abi.h"

namespace onepass {

using api::Call;
using api::describe;
using dlpack::DeviceType;
using dlpack::Legacy;
using dlpack::TypeCode;
using dlpack::Versioned;

namespace {

/// In the order of DType.
constexpr std::array<dlpack::ElementType, 12> kTypes = {{
    {TypeCode::Bool, 8},
    {TypeCode::UInt, 8},
    {TypeCode::Int, 8},
    {TypeCode::Int, 16},
    {TypeCode::Int, 32},
    {TypeCode::Int, 64},
    {TypeCode::Float, 16},
    {TypeCode::BFloat, 16},
    {TypeCode::Float, 32},
    {TypeCode::Float, 64},
    {TypeCode::Complex, 64},
    {TypeCode::Complex, 128},
}};
static_assert(kTypes.size() == static_cast<size_t>(DType::Complex128) + 1);

DType element_dtype(const dlpack::Array& array) {
  const auto* found = std::ranges::find(kTypes, array.type);
  if (found == kTypes.end()) {
    fail("from_dlpack: no dtype has type code ", static_cast<int>(array.type.code), " with ", array.type.bits,
         " bits and ", array.type.lanes, " lanes; cast the array first");
  }
  return static_cast<DType>(found - kTypes.begin());
}

Device device_of(const dlpack::Array& array) {
  switch (array.device_type) {
    case DeviceType::Cpu:
    case DeviceType::PinnedHost: return Device::cpu();
    case DeviceType::Cuda:
    case DeviceType::Managed: return Device::cuda(array.device_index);
  }
  fail("from_dlpack: cannot use device type ", static_cast<int>(array.device_type), "; move the array to cpu or cuda");
}

template <class Managed>
std::shared_ptr<Managed> adopt(void* managed) {
  if (managed == nullptr) fail("from_dlpack: the pointer is null");
  return {static_cast<Managed*>(managed), [](Managed* owned) {
            if (owned->deleter != nullptr) owned->deleter(owned);
          }};
}

Tensor imported(const dlpack::Array& array, std::shared_ptr<void> owner, bool read_only) {
  if (array.rank < 0 || array.rank > kMaxRank) fail("from_dlpack: rank ", array.rank, " is not from 0 to ", kMaxRank);
  BlobOptions options = {.owner = std::move(owner), .read_only = read_only};
  if (array.strides != nullptr) options.strides = Shape(array.strides, array.strides + array.rank);
  void* first = std::bit_cast<void*>(std::bit_cast<uintptr_t>(array.data) + array.byte_offset);
  return from_blob(first, {array.shape, array.shape + array.rank}, element_dtype(array), device_of(array),
                   std::move(options));
}

/// An exported struct, with all that it points to.
template <class Managed>
struct Export {
  Tensor tensor;
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  Managed managed = {};
};

template <class Managed>
Managed* exported(const Tensor& x, const ExportOptions& options) {
  constexpr bool kHasFlags = std::is_same_v<Managed, Versioned>;
  Call call("to_dlpack");
  const Dims& strides = call.take_concrete(x).window.strides;
  const Device device = x.device();
  if (device.kind == Device::Kind::Sim) call.fail(describe(x), " is on ", device.str(), "; move it to cpu first");

  const bool backward = std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; });
  const bool shareable = !backward && (kHasFlags || !x.is_read_only());
  const bool copy = options.copy.value_or(!shareable);
  if (!copy && !shareable) {
    call.fail(describe(x), backward ? " has a negative stride" : " is read-only", ", so only a copy can be exported");
  }

  std::unique_ptr<Export<Managed>> result(new Export<Managed>{copy ? x.clone() : x});
  const Tensor& y = result->tensor;
  const UOp value = y.impl().base->value();
  engine::realize({&value, 1}, device);
  Managed& managed = result->managed;
  managed.array = {.data = y.data(),
                   .device_type = device.kind == Device::Kind::Cuda ? DeviceType::Cuda : DeviceType::Cpu,
                   .device_index = device.index,
                   .rank = static_cast<int32_t>(y.rank()),
                   .type = kTypes[static_cast<size_t>(y.dtype())],
                   .shape = result->shape.data(),
                   .strides = result->strides.data()};
  if constexpr (kHasFlags) {
    managed.major_version = dlpack::kMajorVersion;
    managed.minor_version = dlpack::kMinorVersion;
    managed.flags = (y.is_read_only() ? dlpack::kReadOnly : 0) | (copy ? dlpack::kCopied : 0);
  }
  if (options.stream) cuda::make_stream_wait(device, *options.stream, *engine::memory_of(value));
  engine::report(runtime_of(device).poll(), device);
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  managed.context = result.release();
  return &managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  const std::shared_ptr<Versioned> owned = adopt<Versioned>(managed);
  if (owned->major_version != dlpack::kMajorVersion) {
    fail("from_dlpack: cannot read version ", owned->major_version, ".", owned->minor_version,
         "; ask the producer for version ", dlpack::kMajorVersion);
  }
  return imported(owned->array, owned, (owned->flags & dlpack::kReadOnly) != 0);
}

Tensor from_dlpack(DLManagedTensor* managed) {
  const std::shared_ptr<Legacy> owned = adopt<Legacy>(managed);
  return imported(owned->array, owned, false);
}

DLManagedTensorVersioned* to_dlpack(const Tensor& x, const ExportOptions& options) {
  return reinterpret_cast<DLManagedTensorVersioned*>(exported<Versioned>(x, options));
}

DLManagedTensor* to_legacy_dlpack(const Tensor& x, const ExportOptions& options) {
  return reinterpret_cast<DLManagedTensor*>(exported<Legacy>(x, options));
}

}  // namespace onepass
