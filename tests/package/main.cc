// A scaled softmax from the caller's buffer into another, as one kernel.

#include <onepass/onepass.h>

#include <cmath>
#include <cstdio>
#include <vector>

int main() {
  using namespace onepass;
  const float third = 2 * std::log(3.0F);
  const std::vector<float> logits = {0, third, third + 100, 100};
  std::vector<float> probabilities(4);

  const Tensor x = from_blob(logits.data(), {2, 2}, DType::Float32, Device::cpu());
  const Tensor y = from_blob(probabilities.data(), {2, 2}, DType::Float32, Device::cpu());
  y.assign(softmax(x * 0.5F, -1)).realize();
  synchronize(Device::cpu());

  const std::vector<float> expected = {0.25F, 0.75F, 0.75F, 0.25F};
  bool right = stats().launches == 1;
  for (size_t i = 0; i < expected.size(); ++i) right = right && std::abs(probabilities[i] - expected[i]) < 1e-5F;
  std::printf("softmax from C++: %s\n", right ? "right, in one kernel" : "WRONG");
  return right ? 0 : 1;
}
