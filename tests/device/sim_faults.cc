// The simulator catches planted faults, and accepts the nearest correct program.

#include "tests/device/sim_support.h"

#define CHECK_FAULT(call, words) CHECK_THROWS_WITH_AS(call, doctest::Contains(words), Error)

namespace onepass::sim_test {
namespace {

using arg::Barrier;

/// Runs steps over an array of 64 integers, a mailbox of 4 cells and 32 integers of shared memory.
struct Bench : Rig {
  UOp data = global(kI32, Use::Write);
  UOp mailbox = global(DType::Int64, Use::Mailbox);
  UOp shared = local(kI32, 32);
  UOp one = i32(1);
  UOp rank = block % index(2);
  UOp neighbour = peer(shared, index(1) - rank);

  void go(const UOps& steps, int blocks = 1) { run({data, mailbox}, steps, blocks, {zeros(256), zeros(32)}); }
  [[nodiscard]] UOp only(int block_number, int thread_number) const {
    return equal(block, index(block_number)) & equal(thread, index(thread_number));
  }
};

TEST_CASE_FIXTURE(Bench, "sim: a fault names its place, and the kernel still runs afterwards") {
  const Program made = program({data}, {store(data, block * index(32) + thread, one)});
  const auto kernel = sim->load(made, "");
  const auto memory = sim->allocate(37 * sizeof(int));
  const std::string message =
      "sim: kernel test: instruction " + std::to_string(made.code.size() - 1) +
      " (store), block 1, thread 5: out-of-bounds write of 4 bytes at element 37 of argument 0, "
      "which has 37 elements";
  CHECK_THROWS_WITH_AS(kernel->launch(2, std::vector<Argument>{{memory.get()}}), message.c_str(), Error);
  kernel->launch(1, std::vector<Argument>{{memory.get()}});
  CHECK(contents<int>(*memory)[31] == 1);
}

TEST_CASE_FIXTURE(Bench, "sim: accesses stay in bounds and aligned") {
  CHECK_FAULT(go({load(data, thread - index(1))}), "thread 0: out-of-bounds read of 4 bytes at element -1");
  CHECK_FAULT(go({load(data, index(60), first_thread, 8, 4)}), "out-of-bounds read of 16 bytes at element 64");
  CHECK_FAULT(run({data}, {load(data, index(0), first_thread, 4, 4)}, 1, {zeros(12)}), "out-of-bounds read");
  CHECK_FAULT(go({store(shared, thread + index(1), one)}), "thread 31: out-of-bounds write");
  CHECK_FAULT(go({load(data, thread * index(2), less(thread, index(8)), 4, 4)}), "thread 1: misaligned read of 16");
  CHECK_FAULT(go({store(shared, index(1), iota(kI32, {2}), first_thread, 2)}), "misaligned write of 8 bytes");

  const auto whole = zeros(64);
  const auto shifted = sim->borrow(static_cast<char*>(whole->data()) + 4, 60, whole);
  CHECK_FAULT(run({data}, {load(data, index(0), first_thread, 4, 4)}, 1, {shifted}), "misaligned read");
  CHECK_NOTHROW(run({data}, {load(data, index(3), first_thread, 4, 4)}, 1, {shifted}));
}

TEST_CASE_FIXTURE(Bench, "sim: inputs are not written, and unwritten memory is not read") {
  const UOp in = global(kI32, Use::Read);
  CHECK_FAULT(run({in}, {store(in, thread, one)}, 1, {zeros(128)}), "write to argument 0, which is read-only");

  const auto memory = sim->allocate(128);
  run({data}, {store(data, thread, one, not_equal(thread, index(6)))}, 1, {memory});
  CHECK_FAULT(run({in}, {load(in, thread)}, 1, {memory}), "thread 6: read of unwritten memory at element 6");
  CHECK_FAULT(run({in}, {load(in, index(4), first_thread, 4, 4)}, 1, {memory}), "read of unwritten memory");
  CHECK_NOTHROW(run({in}, {load(in, thread, not_equal(thread, index(6)))}, 1, {memory}));

  // Whichever block runs first leaves nothing behind for the other.
  for (const int writer : {0, 1}) {
    CHECK_FAULT(go({store(shared, thread, one, equal(block, index(writer))), load(shared, thread)}, 2),
                "read of unwritten memory at element 0 of shared memory 0");
  }
}

TEST_CASE_FIXTURE(Bench, "sim: what is fetched is neither read nor written until it has landed") {
  const UOp tile = local(kI32, 128);
  const UOp own = thread * index(4);
  const auto fetch = [&] {
    const UOp source = load(data, own, less(thread, index(16)), 4, 4);
    return UOp(Op::Fetch, DType::Void, {}, {tile, own, source, boolean(true)}, arg::Access{4});
  };
  const auto settle = [](int under_way) { return UOp(Op::Settle, DType::Void, {}, {}, arg::Id{under_way}); };
  const UOp read_other = load(tile, index(124) - own);
  CHECK_NOTHROW(go({fetch(), settle(0), load(tile, own)}));
  CHECK_NOTHROW(go({fetch(), settle(1), settle(1), barrier(Barrier::Block), read_other}));
  CHECK_FAULT(go({fetch(), settle(1), load(tile, own), settle(0)}), "read of unwritten memory");
  CHECK_FAULT(go({fetch(), barrier(Barrier::Block), settle(0), read_other}), "race");
  CHECK_FAULT(go({fetch(), fetch(), settle(0)}), "written during a Fetch");
  CHECK_FAULT(go({fetch(), settle(1)}), "exits while a Fetch is under way");
}

TEST_CASE_FIXTURE(Bench, "sim: threads of a block race unless a barrier parts them, even within a warp") {
  for (const UOp& memory : {data, shared}) {
    const UOp write = store(memory, thread, one);
    const UOp read = load(memory, index(31) - thread);
    const UOp rewrite = store(memory, thread, one);
    const UOp sync = barrier(Barrier::Block);
    CHECK_FAULT(go({store(memory, thread / index(2), one)}), "thread 1: race: no barrier orders this write");
    CHECK_FAULT(go({write, read}), "with a write by thread 31 of block 0");
    CHECK_FAULT(go({write, sync, read, rewrite}), "with a read by thread 31 of block 0");
    CHECK_NOTHROW(go({write, sync, read, barrier(Barrier::Block), rewrite}));
    CHECK_NOTHROW(go({write, load(memory, thread), rewrite}));
    // The writer is the last of many readers.
    CHECK_FAULT(go({write, sync, load(memory, index(0)), store(memory, index(0), one, only(0, 31))}),
                "with a read by several threads of block 0");
  }
}

TEST_CASE_FIXTURE(Bench, "sim: a loop races with its own next trip") {
  const UOp loop = range(index(2));
  const UOps trip = {store(shared, thread, one), barrier(Barrier::Block), load(shared, index(31) - thread)};
  CHECK_FAULT(go({loop, end({loop, group(trip)})}), "race");
  CHECK_NOTHROW(go({loop, end({loop, barrier(Barrier::Block, trip)})}));
}

TEST_CASE_FIXTURE(Bench, "sim: only a cluster barrier orders blocks, and only those of one cluster") {
  shape.cluster = 2;
  const auto hand_over = [&](int from, int to, Barrier kind) {
    go({store(data, index(0), one, only(from, 0)), barrier(kind), load(data, index(0), only(to, 0))}, 4);
  };
  CHECK_NOTHROW(hand_over(0, 1, Barrier::Cluster));
  CHECK_NOTHROW(hand_over(1, 0, Barrier::Cluster));
  CHECK_FAULT(hand_over(0, 1, Barrier::Block), "race");
  CHECK_FAULT(hand_over(1, 0, Barrier::Block), "race");
  CHECK_FAULT(hand_over(0, 2, Barrier::Cluster), "race");
  CHECK_FAULT(hand_over(2, 0, Barrier::Cluster), "race");

  const auto read_then_write = [&](int blocks, Barrier kind) {
    go({load(data, index(0)), barrier(kind), store(data, index(0), one, only(0, 0))}, blocks);
  };
  CHECK_NOTHROW(read_then_write(2, Barrier::Cluster));
  CHECK_FAULT(read_then_write(2, Barrier::Block), "with a read by several blocks of cluster 0");
  CHECK_FAULT(read_then_write(4, Barrier::Cluster), "with a read by several blocks of the grid");
}

TEST_CASE_FIXTURE(Bench, "sim: races show through aliases, byte by byte") {
  const UOp bytes = global(DType::UInt8, Use::Read);
  const auto whole = zeros(256);
  const auto shifted = sim->borrow(static_cast<char*>(whole->data()) + 3, 253, whole);
  const auto read_byte = [&](int offset, const std::shared_ptr<Memory>& alias) {
    run({data, bytes}, {load(bytes, thread * index(4) + index(offset)), store(data, thread, one)}, 1, {whole, alias});
  };
  CHECK_NOTHROW(read_byte(3, whole));
  CHECK_FAULT(read_byte(4, whole), "race");
  CHECK_NOTHROW(read_byte(0, shifted));
  CHECK_FAULT(read_byte(1, shifted), "race");
}

TEST_CASE_FIXTURE(Bench, "sim: a Delivery counts all that was sent since the last one") {
  shape.cluster = 2;
  const UOp started = barrier(Barrier::AwaitPeers, {barrier(Barrier::Announce)});
  const UOp inbox(Op::Peer, neighbour.dtype(), neighbour.shape(), neighbour.src(), arg::Id{});
  const auto send = [&](int sender) { return store(inbox, thread, one, equal(thread, index(sender))); };
  const auto receive = [&](int bytes) { return barrier(Barrier::Delivery, {index(bytes)}); };
  CHECK_NOTHROW(go({started, send(0), receive(4), send(1), send(2), receive(8)}, 2));
  CHECK_FAULT(go({started, send(1), send(0), receive(4), send(2), receive(8)}, 2), "deadlock");
}

TEST_CASE_FIXTURE(Bench, "sim: a peer must have started, and must not have exited") {
  shape.cluster = 2;
  const UOp announce = barrier(Barrier::Announce);
  const UOp started = barrier(Barrier::AwaitPeers, {announce});
  const UOp send = store(neighbour, thread, one);
  const UOp sync = barrier(Barrier::Cluster);
  CHECK_NOTHROW(go({started, send, sync}, 4));
  CHECK_FAULT(go({announce, send, started, sync}, 2), "before AwaitPeers");
  CHECK_FAULT(go({started, store(peer(shared, index(2)), thread, one), sync}, 2), "out-of-bounds peer 2");
  CHECK_FAULT(go({store(shared, thread, one), started, load(neighbour, thread), sync}, 2), "race");
  for (const int visitor : {0, 1}) {
    const UOp late = load(neighbour, thread, only(visitor, 3));
    CHECK_FAULT(go({started, send, sync, late}, 2), "exited");
    CHECK_NOTHROW(go({started, send, sync, late, barrier(Barrier::Cluster)}, 2));
  }
  CHECK_FAULT(go({announce}, 2), "exits with this Announce not awaited");
  CHECK_FAULT(go({announce, sync, started}, 2), "before its Announce is awaited");
}

TEST_CASE_FIXTURE(Bench, "sim: cells are zeroed, posted once and awaited in a cooperative launch") {
  const UOp posted = post(mailbox, block, one, first_thread);
  const UOp awaited = await(mailbox, index(1) - block, kI32);
  CHECK_FAULT(go({posted, awaited}, 2), "not cooperative");
  shape.cooperative = true;
  CHECK_FAULT(go({post(mailbox, index(2), one, first_thread)}, 2), "cell 2 is posted twice");
  CHECK_FAULT(go({post(mailbox, index(3), cast(one, DType::Int64), first_thread)}), "out-of-bounds cell 4");
  CHECK_FAULT(run({mailbox}, {posted}, 1, {sim->allocate(8)}), "cell 0 was not zeroed");

  const auto cells = zeros(16);
  run({mailbox}, {posted, awaited}, 2, {cells});
  CHECK_FAULT(run({mailbox}, {posted}, 2, {cells}), "was not zeroed");
  CHECK_FAULT(run({mailbox}, {awaited}, 2, {cells}), "was not zeroed");

  // A cell carries its own value and orders nothing else.
  CHECK_FAULT(go({store(data, block, one, first_thread), posted, awaited, load(data, index(1) - block)}, 2), "race");
}

TEST_CASE_FIXTURE(Bench, "sim: a deadlock is an error rather than a hang") {
  shape = {.threads = 32, .cluster = 2, .cooperative = true};
  CHECK_FAULT(go({await(mailbox, index(1) - block, kI32), post(mailbox, block, one, first_thread)}, 2),
              "(await), block 0, thread 0: deadlock: cell 1 is never posted");
  const UOp loop = range(rank);
  CHECK_FAULT(go({loop, end({loop, barrier(Barrier::Cluster)})}, 2), "(barrier), block 1, thread 0: deadlock");
  CHECK_FAULT(go({barrier(Barrier::AwaitPeers)}, 2), "deadlock");
}

TEST_CASE_FIXTURE(Bench, "sim: a launch must fit the device") {
  sim = make_simulator({.multiprocessors = 3,
                        .threads_per_block = 64,
                        .threads_per_multiprocessor = 64,
                        .shared_bytes_per_block = 128,
                        .blocks_per_cluster = 2});
  const auto launch = [&](LaunchShape asked, int blocks) {
    shape = asked;
    go({shared}, blocks);
  };
  CHECK_NOTHROW(launch({.threads = 64, .cluster = 2}, 100));
  CHECK_FAULT(launch({.threads = 96}, 1), "cannot have 96 threads");
  CHECK_FAULT(launch({.threads = 48}, 1), "cannot have 48 threads");
  CHECK_FAULT(launch({.threads = 32, .cluster = 4}, 4), "a cluster cannot have 4 blocks");
  CHECK_FAULT(launch({.threads = 32, .cluster = 2}, 3), "3 blocks does not divide into clusters of 2");
  CHECK_FAULT(launch({.threads = 32}, 0), "cannot have 0 blocks");
  CHECK_FAULT(go({local(kI32, 33)}), "132 bytes of shared memory");
  CHECK_NOTHROW(launch({.threads = 32, .resident_blocks = 2, .cooperative = true}, 6));
  CHECK_FAULT(launch({.threads = 32, .resident_blocks = 2, .cooperative = true}, 7), "only 6 run at once");
  CHECK_FAULT(launch({.threads = 64, .resident_blocks = 2, .cooperative = true}, 6), "only 3 run at once");
}

TEST_CASE_FIXTURE(Bench, "sim: threads may differ on a loop of one trip, which adds only for those that take it") {
  const UOp branch = range(where(less(thread, index(5)), index(1), index(0)));
  const UOp add(Op::Atomic, DType::Void, {}, {shared, branch, one, boolean(true)}, arg::Atomic::Add);
  const UOp taken = end({branch, group({add})});
  const auto result = zeros(256);
  run({data},
      {store(shared, thread, i32(0)), barrier(Barrier::Block), taken, barrier(Barrier::Block, {taken}),
       store(data, thread, load(shared, index(0)))},
      1, {result});
  CHECK(contents<int>(*result)[31] == 5);

  const UOp carried = acc(one, branch);
  const UOp updated = end({branch, group({}), carried, carried + one});
  run({data}, {store(data, thread, UOp(Op::After, kI32, {}, {carried, updated}))}, 1, {result});
  CHECK(contents<int>(*result)[4] == 2);
  CHECK(contents<int>(*result)[5] == 1);
}

TEST_CASE_FIXTURE(Bench, "sim: indices fit their width, and a block agrees on a loop's count") {
  const UOp large = thread * index(int64_t{1} << 27);
  CHECK_FAULT(go({large}), "(mul), block 0, thread 16: the index 2147483648 does not fit in 32 bits");
  shape.wide_index = true;
  CHECK_NOTHROW(go({large}));

  const UOp loop = range(thread / index(10));
  CHECK_FAULT(go({end({loop, group({})})}), "thread 20: the loop's count differs across the block");
}

TEST_CASE_FIXTURE(Bench, "sim: a malformed program or call is refused") {
  const UOp loop = range(index(2));
  const UOp inside = loop + thread;
  CHECK_FAULT(go({loop}), "a range has no end");
  CHECK_FAULT(go({inside, end({loop, group({})}), inside * inside}), "from a loop that has ended");
  CHECK_FAULT(go({gep(iota(kI32, {4}), 1, 3, -1)}), "takes lane -1 of 4");
  CHECK_FAULT(go({load(data, index(0), first_thread, 8, 8)}), "cannot move 8 lanes of int32 8 at a time");
  CHECK_FAULT(go({store(data, thread, thread)}), "moves index through a memory of int32");
  CHECK_FAULT(run({}, {load(data, thread)}, 1, {}), "is not among the parameters");
  CHECK_FAULT(run({data}, {load(data, thread)}, 1, {}), "takes 1 arguments, not 0");
  CHECK_FAULT(run({data}, {load(data, thread)}, 1, {std::make_shared<Memory>(nullptr, 0)}), "another device");
}

}  // namespace
}  // namespace onepass::sim_test
