#!/usr/bin/env python3
"""Times the calls that take many sequences, beside their peers, and checks their results.

The weights are random, in a real model's shape. A peer runs at whichever of several batch sizes is
fastest, and then takes turns with Griffin. `embed` needs sentence-transformers.
"""

import argparse
import random
import string
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from language_models import Peer, check_tokens, describe_hardware, make_peer

import griffin

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import host_timer, medians, timed

MINI_LM = {
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
}
CHOICES = 4

Question = tuple[list[int], list[list[int]]]


def random_ids(source: random.Random, model: griffin.Model, least: int, most: int) -> list[int]:
    return source.choices(range(model.vocabulary_size), k=source.randint(least, most))


def load_both(shape: str, device: str) -> tuple[griffin.Model, Peer]:
    """The weights are bfloat16. On the CPU the peer widens them, which is faster for it."""
    peer = make_peer(shape, device, "bfloat16")
    with tempfile.TemporaryDirectory() as folder:
        peer.save_pretrained(folder)
        model = griffin.load(folder, device=device)
    return model, peer.float() if device == "cpu" else peer


def race(
    ours: Callable[[], object], peer: Callable[[int], object], sizes: Sequence[int], rounds: int
) -> tuple[float, float, int]:
    """Both sides' seconds, and the peer's batch size. Both must be warm."""
    best = min(sizes, key=lambda size: host_timer(partial(peer, size))())
    seconds = medians([host_timer(ours), host_timer(partial(peer, best))], rounds, warm_up_rounds=0)
    return seconds[0], seconds[1], best


def batch(device: str, rounds: int) -> str:
    shape, requests, new = (
        ("smollm2-135m", 32, 32) if device == "cpu" else ("llama-3.2-1b", 256, 128)
    )
    model, peer = load_both(shape, device)
    source, times = random.Random(0), []
    for _ in range(1 + rounds):  # New prompts each time, so that none is in the cache.
        prompts = [random_ids(source, model, 32, 224) for _ in range(requests)]
        results, seconds = timed(partial(model.generate_batch, prompts, new, progress=False))
        times.append(seconds)
    check_tokens(peer, [(prompts[i], results[i]) for i in (0, requests // 2, -1)])
    first, *warm = (sum(map(len, results)) / seconds for seconds in times)
    return (
        f"{shape}, {requests} prompts of 32 to 224 tokens, {new} new each: "
        f"{sorted(warm)[rounds // 2]:.0f} new tokens/s, and {first:.0f} in the first call"
    )


def turn(device: str, rounds: int) -> str:
    model, peer = load_both("smollm2-135m", device)
    source, times = random.Random(0), []
    for _ in range(rounds):
        history = random_ids(source, model, 1000, 1000)
        _, first = timed(partial(model.generate, history, 1))
        history += random_ids(source, model, 10, 10)
        (reply,), second = timed(partial(model.generate_batch, [history], 1, progress=False))
        times.append((second / first, first, second))
    check_tokens(peer, [(history, reply)])
    share, first, second = sorted(times)[rounds // 2]
    return (
        f"smollm2-135m, 10 tokens after 1000: {1e3 * second:.1f} ms, or {share:.3f} of the first "
        f"turn's {1e3 * first:.0f} ms"
    )


def padded(rows: list[list[int]], side: str, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens and their mask."""
    tensors = [torch.tensor(row, device=device) for row in rows]
    tokens = torch.nn.utils.rnn.pad_sequence(tensors, True, -1, side)
    return tokens.clamp(min=0), (tokens >= 0).long()


def peer_score(peer: Peer, questions: list[Question], size: int) -> torch.Tensor:
    """A batch of contexts runs once, and its cache then serves all their choices."""
    scores = []
    for start in range(0, len(questions), size):
        group = questions[start : start + size]
        contexts, mask = padded([context for context, _ in group], "left", peer.device)
        ends, used = padded([end for _, choices in group for end in choices], "right", peer.device)
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        first = peer(contexts, mask, positions, use_cache=True, logits_to_keep=1)
        first.past_key_values.batch_repeat_interleave(CHOICES)
        mask = torch.cat([mask.repeat_interleave(CHOICES, 0), used[:, 1:]], 1)
        positions = (mask.cumsum(1) - 1)[:, contexts.shape[1] :]
        rest = peer(ends[:, :-1], mask, positions, first.past_key_values)
        logits = torch.cat([first.logits.repeat_interleave(CHOICES, 0), rest.logits], 1).float()
        scores.append((logits.log_softmax(2).gather(2, ends[..., None])[..., 0] * used).sum(1))
    return torch.cat(scores).cpu()


def score(device: str, rounds: int) -> str:
    model, peer = load_both("smollm2-135m", device)
    source = random.Random(0)
    questions = [
        (
            random_ids(source, model, 20, 100),
            [random_ids(source, model, 2, 16) for _ in range(CHOICES)],
        )
        for _ in range(25)
    ]
    questions.sort(key=lambda question: len(question[0]))  # Which spares the peer padding.

    def ours() -> list[list[float]]:
        for context, _ in questions:  # A new first token, so that no context is in the cache.
            context[0] = source.randrange(model.vocabulary_size)
        return model.score(*zip(*questions, strict=True))

    theirs_at = partial(torch.inference_mode()(peer_score), peer, questions)
    error = float((torch.tensor(ours()).flatten() - theirs_at(5)).abs().max())
    if not error <= (1e-3 if device == "cpu" else 0.5):
        sys.exit(f"Wrong: a log-likelihood is off by {error}")
    seconds, theirs, size = race(ours, theirs_at, (2, 5, 25), rounds)
    return (
        f"smollm2-135m, 25 questions of 4 choices: {seconds:.3f} s beside {theirs:.3f} in batches "
        f"of {size}: {theirs / seconds:.2f} times; within {error:.1e}"
    )


def write_encoder(folder: str, source: random.Random) -> list[str]:
    """Returns the words of its vocabulary."""
    from sentence_transformers import SentenceTransformer

    config = transformers.BertConfig(**MINI_LM)
    words = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    while len(words) < config.vocab_size:
        words["".join(source.choices(string.ascii_lowercase, k=source.randint(2, 8)))] = None
    tokenizer = tokenizers.BertWordPieceTokenizer({word: i for i, word in enumerate(words)})
    transformers.BertTokenizerFast(tokenizer_object=tokenizer._tokenizer).save_pretrained(folder)
    transformers.BertModel(config).to(torch.bfloat16).save_pretrained(folder)
    SentenceTransformer(folder, device="cpu").save(folder, create_model_card=False)
    return list(words)[5:]


def embed(device: str, rounds: int) -> str:
    from sentence_transformers import SentenceTransformer

    source, on_cpu = random.Random(0), device == "cpu"
    with tempfile.TemporaryDirectory() as folder:
        words = write_encoder(folder, source)
        lengths = [min(round(source.lognormvariate(2.7, 0.7)) + 1, 200) for _ in range(2000)]
        texts = [" ".join(source.choices(words, k=length)) for length in lengths]
        peer: Any = SentenceTransformer(folder, device=device)
        peer.to(torch.float32 if on_cpu else torch.bfloat16)
        model = griffin.load(folder, device=device)
        checked = texts[:100] if on_cpu else texts
        error = float(abs(model.embed(checked) - peer.encode(checked)).max())
        if not error <= (1e-4 if on_cpu else 0.1):
            sys.exit(f"Wrong: an embedding is off by {error}")
        seconds, theirs, size = race(
            partial(model.embed, texts),
            lambda size: peer.encode(texts, batch_size=size),
            (16, 32, 64) if on_cpu else (128, 256, 512, 1024, 128, 256, 512, 1024),
            rounds,
        )
    return (
        f"MiniLM, 2000 texts of {sum(lengths)} words: {seconds:.4f} s beside {theirs:.4f} in "
        f"batches of {size}: {theirs / seconds:.2f} times; within {error:.1e}"
    )


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (batch, turn, score, embed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--device", default=griffin.devices()[:2][-1])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"there is no benchmark {min(unknown)}")

    print(describe_hardware(arguments.device))
    transformers.logging.disable_progress_bar()
    for name in arguments.names or benchmarks:
        torch.manual_seed(0)
        print(f"{name:6}{benchmarks[name](arguments.device, arguments.rounds)}", flush=True)


if __name__ == "__main__":
    main()
