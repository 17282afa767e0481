"""Whole models under torch.compile(backend="onepass"), in one process and in two."""

import copy
import functools

import pytest
import torch
import torch.distributed as dist
from conftest import register_backend
from torch._dynamo.utils import counters

transformers = pytest.importorskip("transformers")

SMALL = {"vocab_size": 96, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}


def tokens(length=12, rows=2):
    ids = torch.randint(1, 96, (rows, length))
    return {"input_ids": ids, "labels": ids.masked_fill(ids < 10, -100)}


def llama(**changes):
    config = transformers.LlamaConfig(**SMALL | changes, num_key_value_heads=2, use_cache=False)
    return transformers.LlamaForCausalLM(config), tokens()


def experts():
    config = transformers.MixtralConfig(**SMALL, num_key_value_heads=2, num_local_experts=4, use_cache=False)
    return transformers.MixtralForCausalLM(config), tokens()


def bert():
    batch = tokens() | {"attention_mask": (torch.arange(12) < torch.tensor([[12], [9]])).long()}
    return transformers.BertForMaskedLM(transformers.BertConfig(**SMALL)), batch


def convnext():
    config = transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1], layer_scale_init_value=0.5)
    batch = {"pixel_values": torch.randn(4, 3, 16, 16), "labels": torch.tensor([0, 1, 1, 0])}
    return transformers.ConvNextForImageClassification(config), batch


def losses(model, batch, context):
    """Of three steps, each large enough that a wrong gradient would show in the next loss."""
    torch.manual_seed(1)
    optimizer, found = torch.optim.SGD(model.parameters(), lr=0.1), []
    for _ in range(3):
        with context():
            loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found


@pytest.mark.parametrize("autocasts", [False, True])
@pytest.mark.parametrize("make", [llama, experts, bert, convnext])
def test_three_steps_give_eagers_losses(make, autocasts, hardware, count):
    torch.compiler.reset()
    torch.manual_seed(0)
    model, batch = make()
    model, batch = model.to(hardware).train(), {name: x.to(hardware) for name, x in batch.items()}
    context = functools.partial(torch.autocast, hardware, torch.bfloat16, enabled=autocasts)
    expected, counted = losses(copy.deepcopy(model), batch, context), count()
    actual = losses(torch.compile(model, backend="onepass", options={"fallback_random": True}), batch, context)
    assert actual == pytest.approx(expected, rel=1e-2 if autocasts else 1e-4 if hardware == "cpu" else 1e-3)
    assert counted.launches > 30


def test_fifty_lengths_need_two_graphs():
    torch.compiler.reset()
    counters.clear()
    torch.manual_seed(0)
    model = llama(num_hidden_layers=1)[0].eval()
    fast = torch.compile(model, backend="onepass", fullgraph=True)
    with torch.no_grad():
        for length in range(5, 55):
            ids = tokens(length)["input_ids"]
            torch.testing.assert_close(fast(ids).logits, model(ids).logits)
    assert counters["stats"]["unique_graphs"] <= 2


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = torch.nn.LayerNorm(16), torch.nn.Linear(16, 32), torch.nn.Linear(32, 16)

    def forward(self, x):
        return x + self.down(torch.nn.functional.gelu(self.up(self.norm(x))))


def train_in_parallel(rank, store):
    """Each way of splitting the work must give the parameters that one process gets."""
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import DTensor, init_device_mesh, parallel

    import onepass

    register_backend()
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    torch.manual_seed(0)
    original, x = torch.nn.Sequential(Block(), Block()), torch.randn(8, 16)

    def trained(model, x):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
        for _ in range(3):
            model(x).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        return [p.full_tensor() if isinstance(p, DTensor) else p for p in model.parameters()]

    def replicated(model):
        dist._DEFAULT_FIRST_BUCKET_BYTES = 1024  # With several buckets, torch.compile cuts the graph between them.
        return torch.compile(torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.002), backend="onepass")

    def sharded(model):
        for block in model:
            block.compile(backend="onepass")
            fully_shard(block, mesh=mesh)
        return fully_shard(model, mesh=mesh)

    def split(model):
        for block in model:
            parallel.parallelize_module(
                block, mesh, {"up": parallel.ColwiseParallel(), "down": parallel.RowwiseParallel()}
            )
        return torch.compile(model, backend="onepass", fullgraph=True)

    expected = trained(copy.deepcopy(original), x)
    for spread, own in ((replicated, x.chunk(2)[rank]), (sharded, x.chunk(2)[rank]), (split, x)):
        torch.compiler.reset()
        before = onepass.stats().launches
        torch.testing.assert_close(trained(spread(copy.deepcopy(original)), own), expected, msg=spread.__name__)
        assert onepass.stats().launches > before
    dist.destroy_process_group()


def test_two_processes_match_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train_in_parallel, (tmp_path / "store",), nprocs=2)
