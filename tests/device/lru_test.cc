#include "device/lru.h"

#include <doctest/doctest.h>

namespace onepass {
namespace {

TEST_CASE("lru: gives up the entry that was least recently used") {
  Lru<char, int> lru(3);
  for (const char key : {'a', 'b', 'c'}) CHECK_FALSE(lru.insert(key, key - 'a'));
  CHECK(*lru.find('a') == 0);
  CHECK(lru.insert('a', 7) == 7);
  CHECK(lru.insert('d', 3) == 1);
  CHECK(lru.find('b') == nullptr);

  CHECK(lru.take_if([](int value) { return value % 2 == 0; }) == 0);
  CHECK(lru.find('a') == nullptr);
  CHECK(lru.take_oldest() == 2);
  CHECK(lru.take_oldest() == 3);
  CHECK_FALSE(lru.take_oldest());
}

}  // namespace
}  // namespace onepass
