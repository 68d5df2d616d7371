"""A model's chat template, rendered as transformers would."""

import json
import os
import re
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ._extras import import_extra
from ._types import Error

# These tags only mark a reply for training.
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")


def render_chat(
    folder: Path, settings: dict[str, Any], special_tokens: dict[str, str], message: str
) -> str:
    """A conversation of one message from the user, up to the start of the reply."""
    template = _GENERATION.sub(
        lambda tag: tag[1] + ("endif" if tag[2] else "if true"), _find_template(folder, settings)
    )
    # A template is a program from whoever published the model.
    environment = import_extra("jinja2.sandbox", "A chat template").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    environment.globals["raise_exception"] = _raise_exception
    environment.globals["strftime_now"] = lambda layout: datetime.now().strftime(layout)
    try:
        return str(
            environment.from_string(template).render(
                messages=[{"role": "user", "content": message}],
                add_generation_prompt=True,
                tools=None,
                documents=None,
                **special_tokens,
            )
        )
    except Exception as error:
        raise Error(f"the chat template in {folder} failed: {error}") from error


def _find_template(folder: Path, settings: dict[str, Any]) -> str:
    template = settings.get("chat_template")
    if os.path.lexists(path := folder / "chat_template.jinja"):
        try:
            template = path.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise Error(f"cannot read {path}: {error}") from error
    if isinstance(template, list):
        named = {item.get("name"): item.get("template") for item in template if type(item) is dict}
        template = named.get("default")
    if not isinstance(template, str) or not template:
        raise Error(f"{folder} has no chat template, so give the model a plain prompt")
    return template


def _raise_exception(message: str) -> NoReturn:
    raise Error(message)
