// A shared library with its own copy of onepass. It is built once for each OPERATOR.

#include <onepass/onepass.h>

/// The last of `size` elements of `x OPERATOR x`, where each of `x` is 3.
extern "C" float compute(int size) {
  using namespace onepass;
  const std::vector<float> threes(size, 3);
  const Tensor x = from_blob(threes.data(), {size}, DType::Float32, Device::cpu());
  return (x OPERATOR x).to_vector<float>().back();
}
