"""Fine-tunes a small language model from Hugging Face on a text file, with onepass as the compiler.

    pip install transformers
    python examples/finetune/finetune.py README.md --steps 30

The call of `torch.compile` is the only line that concerns onepass.
"""

import argparse
import pathlib
import time
from typing import Any

import torch
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=pathlib.Path, help="what to train on")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--backend", default="onepass", help="or eager, or inductor, to compare")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--length", type=int, default=128, help="of a sequence, in tokens")
    parser.add_argument("--save", type=pathlib.Path, help="a folder for the trained model")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(options.model)
    tokens = torch.tensor(tokenizer(options.text.read_text(encoding="utf-8"))["input_ids"])
    if len(tokens) < options.length:
        parser.error(f"{options.text} has only {len(tokens)} tokens; give a longer text or a smaller --length")
    windows = tokens.unfold(0, options.length, 1)

    model: Any = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    model.to(device).train()
    compiled = torch.compile(model, backend=options.backend)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    torch.manual_seed(0)
    for step in range(options.steps):
        start = time.perf_counter()
        batch = windows[torch.randint(len(windows), (options.batch,))].to(device)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = compiled(input_ids=batch, labels=batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.4f}, {time.perf_counter() - start:.2f} s")

    if options.save:
        model.save_pretrained(options.save)
        tokenizer.save_pretrained(options.save)


if __name__ == "__main__":
    main()
