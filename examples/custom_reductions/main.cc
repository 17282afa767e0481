// Runs each function of reductions.h on a small matrix, on the default device.

#include <iostream>

#include "reductions.h"

namespace {

void show(const char* title, const onepass::Tensors& results) {
  std::cout << '\n' << title << ", in " << explain(results).kernels.size() << " kernel\n";
  realize(results);
  for (const onepass::Tensor& result : results) std::cout << result << '\n';
}

}  // namespace

int main() try {
  const onepass::Tensor x = onepass::tensor(std::vector<float>{3, -1, 4, 1, -5, 9, 2, 6}, {2, 4});
  std::cout << "x\n" << x << '\n';
  show("The two greatest of each row", custom::top2(x));
  show("The mean of the positive ones", {custom::masked_mean(x, x > 0)});
  show("h[t] = h[t - 1] / 2 + x[t]", {custom::linear_recurrence(full_like(x, 0.5), x)});
  show("logsumexp: with combine alone, with summarise, and built in",
       {custom::logsumexp_combine(x), custom::logsumexp_summarise(x), logsumexp(x, -1)});
} catch (const onepass::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
