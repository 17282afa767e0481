#pragma once

#include <cstdint>

/// The binary layout of DLPack 1's structs. The header that distributions ship predates the versioned one.
namespace onepass::dlpack {

constexpr uint32_t kMajorVersion = 1;
constexpr uint32_t kMinorVersion = 0;

constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kCopied = 2;

enum class DeviceType : int32_t { Cpu = 1, Cuda = 2, PinnedHost = 3, Managed = 13 };
enum class TypeCode : uint8_t { Int = 0, UInt = 1, Float = 2, BFloat = 4, Complex = 5, Bool = 6 };

struct ElementType {
  TypeCode code;
  uint8_t bits;
  uint16_t lanes = 1;
  bool operator==(const ElementType&) const = default;
};

/// DLTensor.
struct Array {
  void* data;
  DeviceType device_type;
  int32_t device_index;
  int32_t rank;
  ElementType type;
  int64_t* shape;
  int64_t* strides;  ///< In elements; null for row-major.
  uint64_t byte_offset;
};

/// DLManagedTensor.
struct Legacy {
  Array array;
  void* context;
  void (*deleter)(Legacy*);
};

/// DLManagedTensorVersioned. Only the members up to `deleter` are the same in every major version.
struct Versioned {
  uint32_t major_version;
  uint32_t minor_version;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Array array;
};

}  // namespace onepass::dlpack
