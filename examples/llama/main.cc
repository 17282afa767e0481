#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/flags/usage_config.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>

#include "examples/llama/generate.h"

ABSL_FLAG(int64_t, tokens, 50, "The most tokens to add to each prompt.");
ABSL_FLAG(std::string, dtype, "bfloat16", "bfloat16, float16 or float32.");
ABSL_FLAG(double, temperature, 0, "0 always takes the likeliest token.");
ABSL_FLAG(int64_t, top_k, 0, "Draw from this many of the likeliest tokens; 0 for all.");
ABSL_FLAG(double, top_p, 1, "Draw from the fewest likeliest tokens that together have this probability.");
ABSL_FLAG(int64_t, seed, 0, "For a temperature above 0.");
ABSL_FLAG(bool, stop, true, "Stop at an end token.");
ABSL_FLAG(std::string, logits, "", "Write the logits of each step to this file, as raw float32.");

namespace llama {
namespace {

using namespace onepass;
using Clock = std::chrono::steady_clock;

constexpr const char* kUsage = R"(continues prompts with the Llama in a folder, on the default device.

  onepass_llama FOLDER [flags]

Each line of the input is a batch of prompts between commas, and each prompt is token numbers. The answer has a line for
each step, with a token for each prompt or "-" once that has ended, and then an empty line. For text, see generate.py.)";

std::vector<Tokens> parse_prompts(const std::string& line) {
  std::vector<Tokens> prompts;
  for (const absl::string_view prompt : absl::StrSplit(line, ',')) {
    std::istringstream words{std::string(prompt)};
    Tokens& tokens = prompts.emplace_back();
    while (!(words >> std::ws).eof()) {
      if (!(words >> tokens.emplace_back())) throw Error("a prompt is token numbers between spaces, unlike: " + line);
    }
  }
  return prompts;
}

DType parse_dtype(const std::string& name) {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32}) {
    if (name == name_of(dtype)) return dtype;
  }
  throw Error("--dtype is " + name + "; use bfloat16, float16 or float32");
}

void answer(const Model& model, const std::vector<Tokens>& prompts, std::ofstream& logits_file) {
  Options options = {.tokens = absl::GetFlag(FLAGS_tokens),
                     .temperature = absl::GetFlag(FLAGS_temperature),
                     .seed = absl::GetFlag(FLAGS_seed),
                     .stops_at_end_token = absl::GetFlag(FLAGS_stop),
                     .keeps_logits = logits_file.is_open()};
  if (absl::GetFlag(FLAGS_top_k) != 0) options.top_k = absl::GetFlag(FLAGS_top_k);
  if (absl::GetFlag(FLAGS_top_p) != 1) options.top_p = absl::GetFlag(FLAGS_top_p);
  const auto start = Clock::now();
  Generator generator(model, prompts, options);

  const auto print = [](std::string* out, const auto& token) { *out += token ? std::to_string(*token) : "-"; };
  auto first = start;
  Stats before = stats();
  int64_t steps = 0;
  generator.run([&](const std::vector<std::optional<int64_t>>& tokens) {
    std::cout << absl::StrJoin(tokens, " ", print) << std::endl;
    if (logits_file.is_open()) {
      const std::vector<float> values = generator.logits().to_vector<float>();
      if (!logits_file.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * sizeof(float)).flush())
        throw Error(absl::GetFlag(FLAGS_logits) + ": cannot be written");
    }
    if (steps++ == 0) std::tie(first, before) = std::pair(Clock::now(), stats());
  });
  const auto seconds = [](Clock::duration time) { return std::chrono::duration<double>(time).count(); };
  const double later = seconds(Clock::now() - first);
  std::cout << std::endl;
  if (steps == 0) return;
  absl::FPrintF(stderr,
                "The first step took %.4f s. %d more took %.4f s, with %.4f s of host time to queue them, %d launches, "
                "%d plans and %d compiles\n",
                seconds(first - start), steps - 1, later, seconds(generator.host_time()),
                stats().launches - before.launches, stats().plans - before.plans, stats().compiles - before.compiles);
}

void serve(const char* folder) {
  const Model model(Checkpoint(folder), parse_dtype(absl::GetFlag(FLAGS_dtype)), default_device());
  std::ofstream logits_file;
  if (const std::string path = absl::GetFlag(FLAGS_logits); !path.empty()) {
    logits_file.open(path, std::ios::binary);
    if (!logits_file) throw Error(path + ": cannot be written");
  }
  for (std::string line; std::getline(std::cin, line);) answer(model, parse_prompts(line), logits_file);
}

}  // namespace
}  // namespace llama

int main(int argc, char** argv) try {
  absl::SetProgramUsageMessage(llama::kUsage);
  absl::SetFlagsUsageConfig(
      {.contains_help_flags = [](absl::string_view file) { return absl::EndsWith(file, "main.cc"); }});
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() != 2) throw onepass::Error("give one folder, or --help");
  llama::serve(arguments[1]);
} catch (const std::exception& error) {
  std::cerr << "llama: " << error.what() << '\n';
  return 1;
}
