#include "ops/internal/convert.h"

#include <cstring>

namespace onepass::api {

void check_convertible(const Call& call, DType from, DType to) {
  call.check_dtype(from);
  call.check_dtype(to);
  if (is_complex(from) != is_complex(to)) {
    call.fail<DTypeError>("cannot convert ", name_of(from), " to ", name_of(to),
                          "; both must be real, or both complex");
  }
}

void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  if (is_complex(from_type)) count *= 2;
  from_type = stored_type(from_type);
  to_type = stored_type(to_type);
  const int from_size = size_of(from_type);
  const int to_size = size_of(to_type);
  for (int64_t i = 0; i < count; ++i) {
    const Bits element = read_element(static_cast<const std::byte*>(from) + i * from_size, from_type);
    const Bits converted = evaluate(Op::Cast, to_type, from_type, {&element, 1});
    std::memcpy(static_cast<std::byte*>(to) + i * to_size, &converted, to_size);
  }
}

}  // namespace onepass::api
