#include "device/cuda/graph.h"

#include <algorithm>

#include "device/cuda/kernel.h"

namespace onepass::cuda {
namespace {

/// What a launch needs until it has finished.
struct Handles {
  Handles() { check(driver().cuGraphCreate(&graph, 0), "create a graph"); }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() {
    if (instance != nullptr) driver().cuGraphExecDestroy(instance);
    driver().cuGraphDestroy(graph);
  }

  Graph graph = nullptr;
  GraphInstance instance = nullptr;
};

class CudaGraph final : public LaunchGraph {
 public:
  CudaGraph(std::vector<GraphLaunch> launches, Streams& streams, Pool& pool)
      : launches_(std::move(launches)), streams_(streams), pool_(pool) {
    std::erase_if(launches_, [](const GraphLaunch& launch) { return launch.blocks == 0; });
    for (size_t i = 0; i < launches_.size(); ++i) {
      if (std::ranges::count(code_, kernel(i).code) == 0) code_.push_back(kernel(i).code);
    }
  }

  void launch(std::span<const Argument> operands) override {
    const ContextScope scope(streams_.context());
    resource_ == nullptr ? build(operands) : update(operands);
    Work work(streams_);
    work.use(resource_, Use::Write);
    for (const auto& code : code_) work.use(code, Use::Read);
    for (const auto& [memory, value, is_written] : operands) {
      if (memory != nullptr) work.use(CudaMemory::resource_of(*memory), is_written ? Use::Write : Use::Read);
    }
    check(driver().cuGraphLaunch(instance_, work.start()), "launch a graph");
  }

 private:
  [[nodiscard]] const CudaKernel& kernel(size_t i) const { return static_cast<CudaKernel&>(*launches_[i].kernel); }

  void with_node(size_t i, absl::FunctionRef<Result(const KernelNode*)> call) const {
    absl::InlinedVector<Bits, 32> words;
    for (const auto& [operand, value] : launches_[i].arguments)
      words.push_back(value + (operand < 0 ? 0 : words_[operand]));
    CudaKernel::Parameters parameters = kernel(i).parameters_for(words);
    KernelNode node = kernel(i).node(launches_[i].blocks);
    node.parameters = parameters.addresses.data();
    check(call(&node), "put a kernel into a graph");
  }

  void build(std::span<const Argument> operands) {
    const Driver& cu = driver();
    const BesideCapture beside;
    words_.resize(operands.size());
    std::ranges::transform(operands, words_.begin(), word_of);
    users_.assign(operands.size(), {});
    nodes_.assign(launches_.size(), nullptr);
    auto handles = std::make_shared<Handles>();
    for (size_t i = 0; i < launches_.size(); ++i) {
      for (const auto& [operand, value] : launches_[i].arguments) {
        if (operand >= 0) users_[operand].push_back(i);
      }
      const bool overlaps = i > 0 && kernel(i - 1).starts_early && kernel(i).starts_early;
      const GraphNode* previous = i > 0 && !overlaps ? &nodes_[i - 1] : nullptr;
      with_node(i, [&](const KernelNode* node) {
        return cu.cuGraphAddKernelNode(&nodes_[i], handles->graph, previous, previous != nullptr ? 1 : 0, node);
      });
      if (kernel(i).is_cooperative) {
        const LaunchAttribute::Value yes = {1};
        check(cu.cuGraphKernelNodeSetAttribute(nodes_[i], LaunchAttribute::Id::Cooperative, &yes), "build a graph");
      }
      const ProgrammaticEdge edge;
      if (overlaps)
        check(cu.cuGraphAddDependencies(handles->graph, &nodes_[i - 1], &nodes_[i], &edge, 1), "build a graph");
    }
    check(cu.cuGraphInstantiateWithFlags(&handles->instance, handles->graph, 0), "instantiate a graph");
    instance_ = handles->instance;
    resource_ = pool_.adopt(instance_, std::move(handles));
  }

  /// Launches that are queued already keep their arguments.
  void update(std::span<const Argument> operands) {
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      const Bits word = word_of(operands[operand]);
      if (std::exchange(words_[operand], word) != word) stale_.insert(users_[operand].begin(), users_[operand].end());
    }
    if (stale_.empty()) return;
    const BesideCapture beside;
    for (const size_t i : stale_)
      with_node(i, [&](const KernelNode* node) {
        return driver().cuGraphExecKernelNodeSetParams(instance_, nodes_[i], node);
      });
    stale_.clear();
  }

  std::vector<GraphLaunch> launches_;
  Streams& streams_;
  Pool& pool_;
  std::vector<std::shared_ptr<Resource>> code_;
  std::shared_ptr<Resource> resource_;  // It owns the Handles.
  GraphInstance instance_ = nullptr;
  std::vector<GraphNode> nodes_;
  std::vector<Bits> words_;                 // Of each operand,
  std::vector<std::vector<size_t>> users_;  // and the nodes that have it.
  absl::flat_hash_set<size_t> stale_;
};

}  // namespace

std::unique_ptr<LaunchGraph> make_graph(std::vector<GraphLaunch> launches, Streams& streams, Pool& pool) {
  return std::make_unique<CudaGraph>(std::move(launches), streams, pool);
}

}  // namespace onepass::cuda
