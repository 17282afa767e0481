#include "engine/group.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

#include "renderer/cuda_group.h"

namespace onepass::engine {
namespace {

/// A kernel that moves no more than this takes about as long as a launch, whatever registers and threads it is given.
constexpr int64_t kSmallBytes = 1 << 20;
/// These bound the time to compile a group, and its shared memory, of which each form has its own.
constexpr size_t kMostForms = 8;
constexpr int64_t kMostSharedBytes = 16 << 10;
/// Tables come in few sizes, so that another count of members seldom needs another kernel.
constexpr size_t kShortestTable = 64;

bool moves_little(const Compiled& kernel) { return kernel.info.bytes_read + kernel.info.bytes_written <= kSmallBytes; }

int64_t shared_bytes_of(const Program& program) {
  int64_t bytes = 0;
  for (const UOp& u : program.code) bytes += u.is(Op::DefineLocal) ? u.size() * size_of(u.dtype()) : 0;
  return bytes;
}

bool can_be_member(const Compiled& kernel) {
  const LaunchShape& launch = kernel.program.launch;
  return kernel.blocks > 0 && !kernel.untuned && launch.cluster == 1 && !launch.cooperative &&
         launch.requested_shared_bytes == 0;
}

/// Such as those for the queries, keys and values of attention. Their blocks must be equally large, or the smaller
/// would leave threads idle.
bool are_products_of_one_input(const Compiled& a, const Compiled& b) {
  const auto is_product = [](const Compiled& c) { return std::ranges::count(c.info.ops, name_of(Op::Matmul)) > 0; };
  return is_product(a) && is_product(b) && a.program.launch.threads == b.program.launch.threads &&
         std::ranges::any_of(a.reads, [&](int slot) { return b.reads.contains(slot); });
}

class Group {
 public:
  explicit Group(size_t most_words) : most_words_(most_words) {}

  /// A large kernel that ran sooner than it must would keep its temporaries alive for longer.
  [[nodiscard]] bool admits(const Compiled& kernel) const {
    if (members_.empty()) return true;
    const Compiled& first = members_[0];
    if (!can_be_member(first) || !can_be_member(kernel) || kernel.temporary_bytes > kSmallBytes ||
        words_ + 1 + kernel.program.params.size() > most_words_ ||
        blocks_ + kernel.blocks > std::numeric_limits<int>::max()) {
      return false;
    }
    if (form_of(kernel) < forms_.size()) return true;
    return ((is_small_ && moves_little(kernel)) || are_products_of_one_input(first, kernel)) &&
           forms_.size() < kMostForms && shared_bytes_ + shared_bytes_of(kernel.program) <= kMostSharedBytes;
  }

  void add(Compiled kernel) {
    if (form_of(kernel) == forms_.size()) {
      forms_.push_back(members_.size());
      shared_bytes_ += shared_bytes_of(kernel.program);
    }
    is_small_ = is_small_ && moves_little(kernel);
    words_ += 1 + kernel.program.params.size();
    blocks_ += kernel.blocks;
    members_.push_back(std::move(kernel));
  }

  Compiled finish() && {
    if (members_.size() == 1) return std::move(members_[0]);
    const Compiled& first = members_[0];
    Compiled all{.info = first.info, .blocks = blocks_, .table = {members_.size()}};
    all.program = {
        .name = "group_of_" + first.program.name, .takes_table = true, .early_nodes = first.program.early_nodes};
    if (forms_.size() == 1) all.program.launch = first.program.launch;
    all.info.name = all.program.name;
    all.info.members = std::ssize(members_);
    all.info.alternatives = {};
    all.info.bytes_read = all.info.bytes_written = all.info.operations = 0;

    Bits end = 0;
    size_t arguments = 1 + members_.size();
    for (const Compiled& member : members_) {
      all.table.push_back(table_entry(end += member.blocks, arguments, form_of(member)));
      arguments += member.program.params.size();
      all.program.launch.threads = std::max(all.program.launch.threads, member.program.launch.threads);
      all.reads.insert(member.reads.begin(), member.reads.end());
      all.writes.insert(member.writes.begin(), member.writes.end());
      all.info.bytes_read += member.info.bytes_read;
      all.info.bytes_written += member.info.bytes_written;
      all.info.operations += member.info.operations;
      for (const std::string& op : member.info.ops) {
        if (std::ranges::count(all.info.ops, op) == 0) all.info.ops.push_back(op);
      }
    }
    std::vector<const Program*> forms;
    for (const size_t member : forms_) forms.push_back(&members_[member].program);
    all.table_words = std::min(std::bit_ceil(std::max(words_, kShortestTable)), most_words_);
    all.info.source = render_cuda_group(all.program, forms, all.table_words);
    all.members = std::move(members_);
    return all;
  }

 private:
  [[nodiscard]] size_t form_of(const Compiled& kernel) const {
    const auto has_it = [&](size_t member) { return members_[member].info.source == kernel.info.source; };
    return std::ranges::find_if(forms_, has_it) - forms_.begin();
  }

  size_t most_words_;
  std::vector<Compiled> members_;
  std::vector<size_t> forms_;  // The first member of each.
  bool is_small_ = true;
  size_t words_ = 1;
  int64_t blocks_ = 0;
  int64_t shared_bytes_ = 0;
};

/// For each kernel, those that must wait for it: they use memory that it writes, or write memory that it reads.
std::vector<std::vector<size_t>> followers_of(const std::vector<Compiled>& kernels,
                                              absl::FunctionRef<int(int)> memory_of) {
  struct Users {
    std::optional<size_t> writer;
    std::vector<size_t> readers;
  };
  absl::flat_hash_map<int, Users> memories;
  std::vector<std::vector<size_t>> followers(kernels.size());
  for (size_t k = 0; k < kernels.size(); ++k) {
    const auto follow = [&](std::optional<size_t> earlier) {
      if (earlier && earlier != k) followers[*earlier].push_back(k);
    };
    for (const int slot : kernels[k].reads) {
      Users& users = memories[memory_of(slot)];
      follow(users.writer);
      users.readers.push_back(k);
    }
    for (const int slot : kernels[k].writes) {
      const Users users = std::exchange(memories[memory_of(slot)], {k});
      follow(users.writer);
      std::ranges::for_each(users.readers, follow);
    }
  }
  return followers;
}

}  // namespace

// The kernels go in rounds of all that are ready, so that each finds the most partners. One with large temporaries
// keeps its turn.
std::vector<Compiled> group(std::vector<Compiled> kernels, absl::FunctionRef<int(int)> memory_of,
                            size_t argument_bytes) {
  const std::vector<std::vector<size_t>> followers = followers_of(kernels, memory_of);
  std::vector<int> waits(kernels.size());
  for (const auto& some : followers) {
    for (const size_t k : some) ++waits[k];
  }
  std::set<size_t> ready;
  for (size_t k = 0; k < kernels.size(); ++k) {
    if (waits[k] == 0) ready.insert(k);
  }

  std::vector<Compiled> launches;
  while (!ready.empty()) {
    std::vector<size_t> round;
    std::ranges::copy_if(ready, std::back_inserter(round),
                         [&](size_t k) { return k == *ready.begin() || kernels[k].temporary_bytes <= kSmallBytes; });
    std::vector<Group> groups;
    std::vector<size_t> open;
    for (const size_t k : round) {
      const auto found = std::ranges::find_if(open, [&](size_t g) { return groups[g].admits(kernels[k]); });
      const size_t place = found == open.end() ? groups.size() : *found;
      if (place == groups.size()) {
        groups.emplace_back(argument_bytes / sizeof(Bits));
        if (can_be_member(kernels[k])) open.push_back(place);
      }
      groups[place].add(std::move(kernels[k]));
      ready.erase(k);
      for (const size_t follower : followers[k]) {
        if (--waits[follower] == 0) ready.insert(follower);
      }
    }
    for (Group& one : groups) launches.push_back(std::move(one).finish());
  }
  return launches;
}

}  // namespace onepass::engine
