#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "uop/arg.h"
#include "uop/origin.h"

namespace onepass {

class UOp;
struct Notes;
using UOps = absl::InlinedVector<UOp, 3>;

/// A counted handle to one node of a graph, or null. Equality is identity; see Sharing.
///
/// Nodes are immutable, except that `realize` may `respell` one, and turns one that it has computed into a Buffer.
/// Code that builds on a user's graph may therefore read only `dtype` and `shape`, which never change, and
/// `requires_grad`.
class UOp {
 public:
  UOp() = default;
  UOp(Op op, DType dtype, Dims shape, UOps src = {}, Arg arg = {});
  UOp(const UOp& other) noexcept;
  UOp(UOp&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  UOp& operator=(UOp other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~UOp();

  [[nodiscard]] Op op() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Dims& shape() const;
  [[nodiscard]] const UOps& src() const;
  [[nodiscard]] const UOp& src(size_t i) const { return src()[i]; }
  [[nodiscard]] const Arg& arg() const;
  template <class T>
  [[nodiscard]] const T& arg() const {
    return std::get<T>(arg());
  }
  /// The op that the user wrote, of which this node is a part. It serves to name kernels.
  [[nodiscard]] Origin origin() const;

  [[nodiscard]] bool is(Op op) const { return this->op() == op; }
  [[nodiscard]] bool is_fast() const { return std::holds_alternative<arg::Fast>(arg()); }
  /// The number of elements; in a program, of lanes.
  [[nodiscard]] int64_t size() const;
  [[nodiscard]] int use_count() const;

  /// The same node over other sources.
  [[nodiscard]] UOp with_src(UOps src) const;
  /// Makes this node a Buffer for all who hold it, and lets go of its sources unless it `keeps_sources`.
  void become_buffer(arg::Storage storage) const;

  /// Whether it is marked, or is a float that was built from a node that requires grad.
  [[nodiscard]] bool requires_grad() const;
  [[nodiscard]] bool is_marked() const;
  /// Whether it requires grad and is not marked, so that gradients go on from it.
  [[nodiscard]] bool has_tape() const;
  /// Makes it a leaf at which gradients arrive, or one that does not require grad.
  void mark(bool marked) const;
  /// Gives a node that nobody else holds yet the derivatives of `proxy`, a new node that will never be computed.
  void differentiate_as(const UOp& proxy) const;
  /// Whether a gradient goes on to a source of its `definition`. One that was marked only later gets none.
  [[nodiscard]] bool flows_to(size_t source) const;

  /// Whether it is a result of `grad`, or has such a result on its tape.
  [[nodiscard]] bool is_from_gradient() const;
  void set_from_gradient() const;

  /// Whether the nodes that users build on it are noted. See engine/old_values.h.
  [[nodiscard]] bool is_watched() const;
  void watch(bool watched) const;

  // The rest need the graph's lock.

  /// A node that is never realized, and whose op and sources say how this one is differentiated.
  [[nodiscard]] UOp definition() const;
  /// Whether that is more than its own op and sources.
  [[nodiscard]] bool has_definition() const;
  /// Whether its sources will live on in its definition once it is a Buffer.
  [[nodiscard]] bool keeps_sources() const;
  /// Replaces its definition by one whose sources take the same gradients.
  void redefine(UOp definition) const;
  /// It no longer requires grad, and lets go of its definition.
  void forget_definition() const;
  /// Makes a new node the same value as `other` to `grad`: it has the same mark or flows, and the same Claim.
  void stand_for(const UOp& other) const;

  /// Takes the op and the sources of `equal`, which has the same value.
  void respell(const UOp& equal) const;

  /// They are made on first use.
  [[nodiscard]] Notes& notes() const;
  /// Null if there are none.
  [[nodiscard]] const Notes* find_notes() const;

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const UOp&) const = default;
  [[nodiscard]] const void* identity() const { return node_; }

  template <class State>
  friend State AbslHashValue(State state, const UOp& u) {
    return State::combine(std::move(state), u.identity());
  }

 private:
  friend class WeakUOp;
  struct Node;
  static constexpr uint8_t kMarked = 0x80;
  /// Only a Reducer has more sources than there are bits.
  static constexpr uint8_t flow_bit(size_t source) { return 1 << (source < 6 ? source : 6); }
  [[nodiscard]] uint8_t flows() const;
  static void destroy(Node* node) noexcept;

  Node* node_ = nullptr;
};

struct UOp::Node {
  std::atomic<int> references;
  std::atomic<int> weak_references;  ///< One more until the node is destroyed.
  Op op;
  Origin origin;
  DType dtype;
  std::atomic<uint8_t> flows;  ///< kMarked, or a `flow_bit` for each source that required grad when it was built.
  std::atomic<bool> from_gradient;
  std::atomic<bool> watched;
  Dims shape;
  UOps src;
  Arg arg;
  UOp definition;          ///< Null while the node is its own.
  Notes* notes = nullptr;  ///< Owned.
};

/// A handle that does not keep its node's sources or memory alive.
class WeakUOp {
 public:
  explicit WeakUOp(const UOp& u);
  WeakUOp(WeakUOp&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  WeakUOp& operator=(WeakUOp&& other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~WeakUOp();

  [[nodiscard]] bool expired() const { return node_->references == 0; }
  /// Null if it has expired.
  [[nodiscard]] UOp lock() const;

 private:
  UOp::Node* node_;
};

inline int64_t product(std::span<const int64_t> sizes) {
  int64_t total = 1;
  for (const int64_t size : sizes) total *= size;
  return total;
}

inline UOp::UOp(const UOp& other) noexcept : node_(other.node_) {
  if (node_ != nullptr) node_->references.fetch_add(1, std::memory_order_relaxed);
}
inline UOp::~UOp() {
  if (node_ != nullptr && node_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy(node_);
}
inline Op UOp::op() const { return node_->op; }
inline Origin UOp::origin() const { return node_->origin; }
inline DType UOp::dtype() const { return node_->dtype; }
inline const Dims& UOp::shape() const { return node_->shape; }
inline const UOps& UOp::src() const { return node_->src; }
inline const Arg& UOp::arg() const { return node_->arg; }
inline int64_t UOp::size() const { return product(node_->shape); }
inline int UOp::use_count() const { return node_->references.load(std::memory_order_acquire); }
inline uint8_t UOp::flows() const { return node_->flows.load(std::memory_order_relaxed); }
inline bool UOp::requires_grad() const { return flows() != 0; }
inline bool UOp::is_marked() const { return flows() == kMarked; }
inline bool UOp::has_tape() const { return (flows() & ~kMarked) != 0; }
inline void UOp::mark(bool marked) const {
  node_->flows.store(marked ? kMarked : 0, std::memory_order_relaxed);
  node_->from_gradient.store(false, std::memory_order_relaxed);
}
inline bool UOp::is_from_gradient() const { return node_->from_gradient.load(std::memory_order_relaxed); }
inline void UOp::set_from_gradient() const { node_->from_gradient.store(true, std::memory_order_relaxed); }
inline bool UOp::is_watched() const { return node_->watched.load(std::memory_order_relaxed); }
inline void UOp::watch(bool watched) const { node_->watched.store(watched, std::memory_order_relaxed); }
inline bool UOp::has_definition() const { return static_cast<bool>(node_->definition); }
inline void UOp::redefine(UOp definition) const { node_->definition = std::move(definition); }
inline const Notes* UOp::find_notes() const { return node_->notes; }
inline bool UOp::flows_to(size_t source) const { return (flows() & flow_bit(source)) != 0; }
inline bool UOp::keeps_sources() const { return has_tape() && !node_->definition; }

/// While one is alive, equal nodes built on this thread are one node, so that identity is structural equality.
/// The compiler works inside one; building a user's graph does not, and so takes no table and no lock.
class Sharing {
 public:
  Sharing();
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;
  ~Sharing();

  struct Table;

 private:
  std::unique_ptr<Table> table_;
  Table* outer_;
};

/// While one is alive, nodes built on this thread count as part of `origin`.
class OriginScope {
 public:
  explicit OriginScope(Origin origin);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  std::optional<Origin> outer_;
};

/// Appends words that describe the node apart from its sources.
void append_label(Words& words, const UOp& u);
void append_label(Words& words, Op op, DType dtype, const Dims& shape, size_t sources, const Arg& arg);

}  // namespace onepass
