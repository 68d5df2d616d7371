"""The command griffin-generate."""

import argparse
import io
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ._reply import Sampling
from ._types import Error, ErrorCode
from .models import Model, load


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="griffin-generate",
        description="Streams what a language model writes after a prompt, and then gives its speed "
        "on standard error. It takes the likeliest token unless a sampling option is given. With "
        "--chat and no prompt, each line of standard input is a turn of a conversation, which is "
        "sampled as the model's generation_config.json says.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hugging Face folder, a GGUF file, or a name on the hub")
    add("prompt", metavar="PROMPT", nargs="?")
    add("--chat", action="store_true", help="use the model's chat template")
    add("--system", metavar="TEXT", help="a conversation's system message")
    add("--max-new-tokens", type=int, metavar="N", help="default: 256, or 1024 in a conversation")
    add("--stop", action="append", metavar="TEXT", help="end once this is written; may be repeated")
    add("--temperature", type=float, metavar="T", help="sample at this temperature")
    add("--top-k", type=int, metavar="K", help="sample from the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="sample from the likeliest tokens that make up P")
    add("--min-p", type=float, metavar="P", help="leave out tokens below P times the likeliest")
    add("--repetition-penalty", type=float, metavar="R", help="above 1, discourages repeats")
    add("--seed", type=int, metavar="N", help="makes sampling repeatable")
    add("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    add(
        "--dtype",
        default="auto",
        choices=["float32", "float16", "bfloat16", "auto"],
        help="of the weights; auto (the default) is the checkpoint's own",
    )
    add("--quantize", choices=["int8", "int4", "fp8"], help="quantise the weights as they are read")
    add("--max-context", type=int, metavar="N", help="default: the model's own limit")
    add("--revision", help="a branch, tag or commit on the hub")
    add("--gguf-file", metavar="FILE", help="a GGUF file in MODEL's folder or on the hub")
    add("--tokenizer", metavar="NAME", help="a folder or a model, in place of a GGUF file's own")
    arguments = parser.parse_intermixed_args()
    if arguments.prompt is None and not arguments.chat:
        parser.error("give a PROMPT, or --chat for a conversation")
    if arguments.prompt is not None and arguments.system is not None:
        parser.error("--system is for a conversation, which has no PROMPT")
    if arguments.max_new_tokens is None:
        arguments.max_new_tokens = 1024 if arguments.prompt is None else 256
    return arguments


def _report(message: object) -> None:
    print(f"griffin-generate: {message}", file=sys.stderr)


def _stream(call: Callable[..., Any], arguments: argparse.Namespace) -> tuple[str, list[float]]:
    """Returns the text, and the time of the start and of each token."""
    times = [time.perf_counter()]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            text = call(
                arguments.max_new_tokens,
                on_token=lambda _: times.append(time.perf_counter()),
                on_text=lambda text: print(text, end="", flush=True),
                **{name: getattr(arguments, name) for name in Sampling.__annotations__},
            )
        finally:
            if len(times) > 1:
                print(flush=True)
    for warning in caught:
        _report(warning.message)
    return text, times


def _continue_prompt(model: Model, arguments: argparse.Namespace) -> None:
    prompt_length = len(model.encode(arguments.prompt, chat=arguments.chat))
    _, times = _stream(partial(model.generate, arguments.prompt, chat=arguments.chat), arguments)
    tokens = len(times) - 1
    if not tokens:
        return
    steps = times[1:] if tokens > 1 else times  # The first token's time is the prompt's.
    rate = (len(steps) - 1) / (steps[-1] - steps[0])
    print(
        f"{', '.join((model.device, model.dtype, *model.quantization))}: "
        f"a {prompt_length}-token prompt in {times[1] - times[0]:.3f} s, "
        f"then {tokens} new at {rate:.1f} tokens/s",
        file=sys.stderr,
    )


def _turns() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if (turn := line.removeprefix("\ufeff").rstrip("\r\n")).strip():
            yield turn


def _converse(model: Model, arguments: argparse.Namespace) -> None:
    messages = [] if arguments.system is None else [{"role": "system", "content": arguments.system}]
    model.encode_chat(
        [*messages, {"role": "user", "content": "Hi"}]
    )  # Fails before the first turn.
    for turn in _turns():
        asked = [*messages, {"role": "user", "content": turn}]
        try:
            reply, _ = _stream(partial(model.chat, asked), arguments)
        except Error as error:
            if error.code != ErrorCode.INVALID_ARGUMENT or not sys.stdin.isatty():
                raise
            _report(error)  # Such as a turn that is too long. The conversation goes on without it.
        else:
            messages = [*asked, {"role": "assistant", "content": reply}]


def main() -> int:
    arguments = _parse_arguments()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # The tokenizer then names the fault.
    try:
        model = load(
            arguments.model,
            device=arguments.device,
            dtype=arguments.dtype,
            quantize=arguments.quantize,
            max_context=arguments.max_context,
            revision=arguments.revision,
            gguf_file=arguments.gguf_file,
            tokenizer=arguments.tokenizer,
        )
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly when the reader does.
        (_converse if arguments.prompt is None else _continue_prompt)(model, arguments)
    except (Error, ModuleNotFoundError, OSError) as error:
        _report(error)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
