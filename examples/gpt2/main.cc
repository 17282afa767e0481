#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/flags/usage_config.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include <chrono>
#include <ctime>
#include <fstream>
#include <iostream>
#include <sstream>

#include "examples/gpt2/generate.h"

ABSL_FLAG(int64_t, tokens, 50, "The most tokens to add to each prompt.");
ABSL_FLAG(double, temperature, 0, "0 always takes the likeliest token.");
ABSL_FLAG(uint64_t, seed, 0, "For a temperature above 0.");
ABSL_FLAG(bool, stop, true, "Stop at the end-of-text token.");
ABSL_FLAG(std::string, logits, "", "Write the logits of each new token to this file, as raw float32.");

namespace gpt2 {
namespace {

using namespace onepass;

constexpr const char* kUsage = R"(continues prompts with the GPT-2 in a folder, on the default device.

  onepass_gpt2 FOLDER [flags]

Each line of the input is a prompt of token numbers. The answer has a token on each line, and then an empty line.
For text, see generate.py.)";

std::vector<int64_t> parse_prompt(const std::string& line) {
  std::istringstream words(line);
  std::vector<int64_t> tokens;
  while (!(words >> std::ws).eof()) {
    if (!(words >> tokens.emplace_back())) throw Error("a prompt is token numbers between spaces, unlike: " + line);
  }
  return tokens;
}

void answer(const Model& model, const std::vector<int64_t>& prompt, std::ofstream& logits_file) {
  const Options options = {.tokens = absl::GetFlag(FLAGS_tokens),
                           .temperature = absl::GetFlag(FLAGS_temperature),
                           .seed = absl::GetFlag(FLAGS_seed),
                           .stop_at_end_of_text = absl::GetFlag(FLAGS_stop)};
  const Stats before = stats();
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  int64_t count = 0;
  generate(model, prompt, options, [&](int64_t token, const Tensor& logits) {
    ++count;
    std::cout << token << std::endl;
    if (!logits_file.is_open()) return;
    const std::vector<float> values = logits.to_vector<float>();
    if (!logits_file.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * sizeof(float)).flush())
      throw Error(absl::GetFlag(FLAGS_logits) + ": cannot be written");
  });
  std::cout << std::endl;
  absl::FPrintF(stderr, "%d tokens in %.4f s, with %.4f s of CPU time, %d launches, %d plans and %d compiles\n", count,
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC, stats().launches - before.launches,
                stats().plans - before.plans, stats().compiles - before.compiles);
}

void serve(const char* folder) {
  const Model model(Checkpoint(folder), default_device());
  std::ofstream logits_file;
  if (const std::string path = absl::GetFlag(FLAGS_logits); !path.empty()) {
    logits_file.open(path, std::ios::binary);
    if (!logits_file) throw Error(path + ": cannot be written");
  }
  for (std::string line; std::getline(std::cin, line);) answer(model, parse_prompt(line), logits_file);
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) try {
  absl::SetProgramUsageMessage(gpt2::kUsage);
  absl::SetFlagsUsageConfig(
      {.contains_help_flags = [](absl::string_view file) { return absl::EndsWith(file, "main.cc"); }});
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() != 2) throw onepass::Error("give one folder, or --help");
  gpt2::serve(arguments[1]);
} catch (const std::exception& error) {
  std::cerr << "gpt2: " << error.what() << '\n';
  return 1;
}
