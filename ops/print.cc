#include <ostream>

#include "ops/internal/call.h"

namespace onepass {
namespace {

/// A tensor with more elements than this shows only `kEdge` at each end of each axis.
constexpr int64_t kMostInFull = 1000;
constexpr int64_t kEdge = 3;
constexpr std::string_view kOpening = "tensor(";

class Printer {
 public:
  Printer(std::ostream& out, const Tensor& x)
      : out_(out),
        x_(x),
        strides_(ir::contiguous_strides(x.impl().window.shape)),
        bytes_(x.numel() * size_of(x.dtype())) {
    x.read(bytes_.data());
  }

  /// Prints the axes from `axis` on, starting at the element `first`.
  void print(int64_t axis, int64_t first) {
    if (axis == x_.rank()) return print_element(&bytes_[first * size_of(x_.dtype())]);
    const int64_t size = x_.shape()[axis];
    const std::string separator = axis + 1 == x_.rank() ? ", " : ",\n" + std::string(kOpening.size() + axis + 1, ' ');
    out_ << '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) out_ << separator;
      if (i == kEdge && size > 2 * kEdge && x_.numel() > kMostInFull) {
        out_ << "..." << separator;
        i = size - kEdge;
      }
      print(axis + 1, first + i * strides_[axis]);
    }
    out_ << ']';
  }

 private:
  void print_element(const std::byte* address) {
    const DType dtype = api::stored_type(x_.dtype());
    const Bits bits = read_element(address, dtype);
    if (is_complex(x_.dtype())) {
      out_ << '(' << decode(bits, dtype) << ", " << decode(read_element(address + size_of(dtype), dtype), dtype) << ')';
    } else if (is_float(dtype)) {
      out_ << decode(bits, dtype);
    } else if (dtype == DType::Bool) {
      out_ << (bits != 0 ? "true" : "false");
    } else {
      out_ << static_cast<int64_t>(bits);
    }
  }

  std::ostream& out_;
  const Tensor& x_;
  Dims strides_;
  std::vector<std::byte> bytes_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& x) {
  if (!x.defined()) return out << kOpening << "undefined)";
  Printer printer(out, x);
  out << kOpening;
  if (x.numel() == 0) {
    out << "[]";
  } else {
    printer.print(0, 0);
  }
  return out << ", " << api::describe(x) << ", " << x.device().str() << ')';
}

}  // namespace onepass
