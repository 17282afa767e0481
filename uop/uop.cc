#include "uop/uop.h"

#include <absl/container/flat_hash_map.h>

#include <bit>

#include "uop/notes.h"

namespace onepass {

struct Sharing::Table {
  absl::flat_hash_map<Words, UOp> nodes;
};

namespace {

thread_local Sharing::Table* shared_nodes = nullptr;
thread_local std::optional<Origin> current_origin;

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
  bool from_gradient = false;
  for (size_t i = 0; i < src.size(); ++i) {
    if (!src[i].requires_grad() || !is_float(dtype) || op == Op::Detach) continue;
    flows |= flow_bit(i);
    from_gradient = from_gradient || src[i].is_from_gradient();
  }
  node_ = new Node{.references = 1,
                   .weak_references = 1,
                   .op = op,
                   .origin = current_origin.value_or(op),
                   .dtype = dtype,
                   .flows = flows,
                   .from_gradient = from_gradient,
                   .shape = std::move(shape),
                   .src = std::move(src),
                   .arg = std::move(arg)};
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
    Node* next = dead.back();
    dead.pop_back();
    for (UOp& source : next->src) release(source);
    if (next->definition) release(next->definition);
    delete next->notes;
    if (next->weak_references.load(std::memory_order_acquire) > 1) {
      next->arg = {};
      if (next->weak_references.fetch_sub(1, std::memory_order_acq_rel) > 1) continue;
    }
    delete next;
  }
}

UOp UOp::with_src(UOps src) const {
  const OriginScope scope(origin());
  return {op(), dtype(), shape(), std::move(src), arg()};
}

void UOp::become_buffer(arg::Storage storage) const {
  if (keeps_sources()) node_->definition = definition();
  if (!is(Op::Assign) && !is(Op::Buffer)) watch(false);
  node_->op = node_->origin = Op::Buffer;
  node_->arg = std::move(storage);
  node_->src.clear();
}

void UOp::differentiate_as(const UOp& proxy) const {
  node_->flows.store(proxy.flows(), std::memory_order_relaxed);
  node_->definition = proxy.requires_grad() ? proxy : UOp();
}

UOp UOp::definition() const {
  if (node_->definition) return node_->definition;
  UOp copy = with_src(src());
  copy.node_->flows.store(flows(), std::memory_order_relaxed);
  return copy;
}

void UOp::forget_definition() const {
  mark(false);
  node_->definition = {};
}

void UOp::stand_for(const UOp& other) const {
  node_->flows.store(other.flows(), std::memory_order_relaxed);
  node_->from_gradient.store(other.is_from_gradient(), std::memory_order_relaxed);
  if (other.node_->notes != nullptr) notes().claim = other.node_->notes->claim;
}

void UOp::respell(const UOp& equal) const {
  node_->op = equal.op();
  node_->origin = equal.origin();
  node_->arg = equal.arg();
  node_->src = equal.src();
}

Notes& UOp::notes() const {
  if (node_->notes == nullptr) node_->notes = new Notes;
  return *node_->notes;
}

WeakUOp::WeakUOp(const UOp& u) : node_(u.node_) { node_->weak_references.fetch_add(1, std::memory_order_relaxed); }

WeakUOp::~WeakUOp() {
  if (node_ != nullptr && node_->weak_references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete node_;
}

UOp WeakUOp::lock() const {
  int count = node_->references.load(std::memory_order_relaxed);
  while (count != 0 && !node_->references.compare_exchange_weak(count, count + 1, std::memory_order_acquire)) continue;
  UOp u;
  if (count != 0) u.node_ = node_;
  return u;
}

Sharing::Sharing() : table_(std::make_unique<Table>()), outer_(std::exchange(shared_nodes, table_.get())) {}
Sharing::~Sharing() { shared_nodes = outer_; }

OriginScope::OriginScope(Origin origin) : outer_(std::exchange(current_origin, origin)) {}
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
