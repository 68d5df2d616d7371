"""The command griffin-generate."""

import argparse
import io
import signal
import sys
import time

from ._types import Error
from .models import Model, load


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="griffin-generate",
        description="Streams what a language model writes after a prompt, and then gives its speed "
        "on standard error. It takes the likeliest token unless --temperature or --top-p is given.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hugging Face folder, or a model's name on the hub")
    add("prompt", metavar="PROMPT")
    add("--chat", action="store_true", help="put the prompt in the model's chat template")
    add("--max-new-tokens", type=int, default=256, metavar="N", help="default: %(default)s")
    add("--temperature", type=float, metavar="T", help="sample at this temperature")
    add("--top-p", type=float, metavar="P", help="sample from the likeliest tokens that make up P")
    add("--seed", type=int, metavar="N", help="makes sampling repeatable")
    add("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    add(
        "--dtype",
        default="float32",
        choices=["float32", "float16", "bfloat16", "auto"],
        help="default: %(default)s; auto is the checkpoint's own",
    )
    add(
        "--max-context", type=int, metavar="N", help="tokens in the KV cache; default: at most 4096"
    )
    add("--revision", help="a branch, tag or commit on the hub")
    return parser.parse_args()


def _stream(model: Model, arguments: argparse.Namespace) -> None:
    prompt_length = len(model.encode(arguments.prompt, chat=arguments.chat))
    tokens: list[int] = []
    times = [time.perf_counter()]

    def count(token: int) -> None:
        tokens.append(token)
        times.append(time.perf_counter())

    try:
        model.generate(
            arguments.prompt,
            arguments.max_new_tokens,
            temperature=arguments.temperature,
            top_p=arguments.top_p,
            seed=arguments.seed,
            chat=arguments.chat,
            on_token=count,
            on_text=lambda text: print(text, end="", flush=True),
        )
    finally:
        if tokens:
            print(flush=True)
    if not tokens:
        return
    ended = tokens[-1] in model._end_tokens(arguments.chat)
    if len(tokens) < arguments.max_new_tokens and not ended:
        print(f"Stopped: the context of {model.max_context} tokens is full.", file=sys.stderr)
    # The first token's time is the prompt's.
    steps = times[1:] if len(tokens) > 1 else times
    rate = (len(steps) - 1) / (steps[-1] - steps[0])
    print(
        f"{model.device}, {model.dtype}: a {prompt_length}-token prompt in "
        f"{times[1] - times[0]:.3f} s, then {len(tokens)} new at {rate:.1f} tokens/s",
        file=sys.stderr,
    )


def main() -> int:
    arguments = _parse_arguments()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        model = load(
            arguments.model,
            device=arguments.device,
            dtype=arguments.dtype,
            max_context=arguments.max_context,
            revision=arguments.revision,
        )
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly when the reader does.
        _stream(model, arguments)
    except (Error, ModuleNotFoundError, OSError) as error:
        print(f"griffin-generate: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
