#include "uop/uop.h"

#include <absl/container/flat_hash_map.h>

#include <bit>

namespace onepass {

struct Sharing::Table {
  absl::flat_hash_map<Words, UOp> nodes;
};

namespace {

thread_local Sharing::Table* shared_nodes = nullptr;
thread_local std::optional<Op> current_origin;

}  // namespace

UOp::UOp(Op op, DType dtype, Dims shape, UOps src, Arg arg) {
  UOp* shared = nullptr;
  if (shared_nodes != nullptr) {
    Words key;
    append_label(key, op, dtype, shape, src.size(), arg);
    for (const UOp& source : src) key.push_back(std::bit_cast<uintptr_t>(source.node_));
    shared = &shared_nodes->nodes[std::move(key)];
    if (*shared) {
      *this = *shared;
      return;
    }
  }
  uint8_t flows = 0;
  for (size_t i = 0; i < src.size(); ++i) {
    if (src[i].requires_grad() && is_float(dtype) && op != Op::Detach) flows |= flow_bit(i);
  }
  const Op origin = current_origin.value_or(op);
  node_ = new Node{{1}, op, origin, dtype, {flows}, std::move(shape), std::move(src), std::move(arg)};
  if (shared != nullptr) *shared = *this;
}

// A worklist rather than recursion: a chain of sources can be far deeper than the stack.
void UOp::destroy(Node* node) noexcept {
  absl::InlinedVector<Node*, 8> dead = {node};
  const auto release = [&](UOp& held) {
    Node* released = std::exchange(held.node_, nullptr);
    if (released->references.fetch_sub(1, std::memory_order_acq_rel) == 1) dead.push_back(released);
  };
  while (!dead.empty()) {
    const std::unique_ptr<Node> next(dead.back());
    dead.pop_back();
    for (UOp& source : next->src) release(source);
    if (next->definition) release(next->definition);
  }
}

UOp UOp::with_src(UOps src) const {
  const OriginScope scope(origin());
  return {op(), dtype(), shape(), std::move(src), arg()};
}

void UOp::become_buffer(arg::Storage storage) const {
  if (keeps_sources()) node_->definition = definition();
  node_->op = node_->origin = Op::Buffer;
  node_->arg = std::move(storage);
  node_->src.clear();
}

void UOp::differentiate_as(const UOp& proxy) const {
  node_->flows.store(proxy.flows(), std::memory_order_relaxed);
  node_->definition = proxy.requires_grad() ? proxy : UOp();
}

UOp UOp::definition() const { return node_->definition ? node_->definition : with_src(src()); }

void UOp::forget_definition() const {
  mark(false);
  node_->definition = {};
}

Sharing::Sharing() : table_(std::make_unique<Table>()), outer_(std::exchange(shared_nodes, table_.get())) {}
Sharing::~Sharing() { shared_nodes = outer_; }

OriginScope::OriginScope(Op origin) : outer_(std::exchange(current_origin, origin)) {}
OriginScope::~OriginScope() { current_origin = outer_; }

void append_label(Words& words, Op op, DType dtype, const Dims& shape, size_t sources, const Arg& arg) {
  words.push_back(static_cast<uint64_t>(op) | static_cast<uint64_t>(dtype) << 8 | shape.size() << 16 | sources << 24);
  words.insert(words.end(), shape.begin(), shape.end());
  append(words, arg);
}

void append_label(Words& words, const UOp& u) {
  append_label(words, u.op(), u.dtype(), u.shape(), u.src().size(), u.arg());
}

}  // namespace onepass
