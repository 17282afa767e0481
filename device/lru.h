#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <list>
#include <optional>

namespace onepass {

/// A map that knows which entry was least recently used. It takes no lock. What leaves it is returned, so that the
/// caller can destroy that after releasing its own lock.
template <class Key, class Value>
class Lru {
 public:
  explicit Lru(size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] size_t size() const { return entries_.size(); }

  /// Null if there is none. It counts as a use.
  Value* find(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->second;
  }

  /// Returns what is left over: `value` if the key has one already, or the oldest value if the map was full.
  std::optional<Value> insert(const Key& key, Value value) {
    if (index_.contains(key)) return value;
    index_.emplace(key, entries_.emplace(entries_.begin(), key, std::move(value)));
    return size() > capacity_ ? take_oldest() : std::nullopt;
  }

  std::optional<Value> take_oldest() { return take(entries_.empty() ? entries_.end() : std::prev(entries_.end())); }

  /// The most recently used value that is `wanted`, found by a linear search.
  template <class Predicate>
  std::optional<Value> take_if(Predicate wanted) {
    return take(
        std::find_if(entries_.begin(), entries_.end(), [&](const auto& entry) { return wanted(entry.second); }));
  }

 private:
  using Entries = std::list<std::pair<Key, Value>>;

  std::optional<Value> take(typename Entries::iterator entry) {
    if (entry == entries_.end()) return std::nullopt;
    std::optional<Value> value = std::move(entry->second);
    index_.erase(entry->first);
    entries_.erase(entry);
    return value;
  }

  size_t capacity_;
  Entries entries_;  ///< The most recently used first.
  absl::flat_hash_map<Key, typename Entries::iterator> index_;
};

}  // namespace onepass
