"""From a user's message to the tokens of a model's chat template."""

import json
import os
import re
import secrets
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ._extras import import_extra
from ._types import Error, ErrorCode

if TYPE_CHECKING:
    import tokenizers

# These tags only mark a reply for training.
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")


class ChatTemplate:
    """Renders as transformers does."""

    def __init__(
        self, folder: Path, settings: dict[str, Any], special_tokens: dict[str, str]
    ) -> None:
        self._folder = folder
        self.source = _GENERATION.sub(
            lambda tag: tag[1] + ("endif" if tag[2] else "if true"),
            _find_template(folder, settings),
        )
        # A template is a program from whoever published the model.
        sandbox = import_extra("jinja2.sandbox", "A chat template")
        self._environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
        self._environment.globals |= special_tokens | {
            "raise_exception": _raise_exception,
            "strftime_now": lambda layout: datetime.now().strftime(layout),
        }

    def render(self, message: str) -> str:
        """A conversation of one message from the user, up to the start of the reply."""
        try:
            return str(
                self._environment.from_string(self.source).render(
                    messages=[{"role": "user", "content": message}],
                    add_generation_prompt=True,
                    tools=None,
                    documents=None,
                )
            )
        except Exception as error:
            raise Error(f"the chat template in {self._folder} failed: {error}") from error


class ChatEncoder:
    """A message's text stays text: only the template makes control tokens.

    Those are the special tokens, and any other added token that the template writes. Where a
    message spells one, the template's own go under random aliases, to a copy of the tokenizer
    that knows them by no other name. So the rest of the text is split just as it would have been.
    """

    def __init__(self, template: ChatTemplate, tokenizer: "tokenizers.Tokenizer") -> None:
        self._template = template
        self._tokenizer = tokenizer
        written = template.source + template.render("a")
        self._controls: dict[int, str] = {
            token: added.content
            for token, added in tokenizer.get_added_tokens_decoder().items()
            if added.special or (added.content.strip() and added.content in written)
        }
        nonce = secrets.randbits(128)  # Digits pass unchanged through filters such as `upper`.
        self._aliases = {text: f"{nonce}0{token:09}" for token, text in self._controls.items()}
        # With its first letter escaped, no marker can start in a message, however that is edited.
        escapes = {text[0]: f"{nonce}1{ord(text[0]):09}" for text in self._aliases}
        self._escapes = str.maketrans(escapes)
        self._swaps = self._aliases | {escape: letter for letter, escape in escapes.items()}
        longest_first = sorted(self._swaps, key=len, reverse=True)
        self._swappable = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def encode(self, message: str) -> list[int]:
        rendered = self._template.render(message.translate(self._escapes))
        # The template's markers take their aliases, and the message's letters come back.
        text = self._swappable.sub(lambda match: self._swaps[match[0]], rendered)
        if self._tokenizer.encode_special_tokens or self._holds_control(text):
            return self._encode_with_aliases(text)
        return _ids(self._tokenizer, self._template.render(message))

    def _holds_control(self, text: str) -> bool:
        """The normaliser may make one of other letters, such as full-width ones."""
        return bool(
            self._swappable.search(text) or self._controls.keys() & _ids(self._tokenizer, text)
        )

    def _encode_with_aliases(self, text: str) -> list[int]:
        tokenizer, originals = self._aliased
        encoding = tokenizer.encode(text, add_special_tokens=False)
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token not in originals and self._controls.get(token) == text[start:end]:
                raise Error(
                    f"the message holds {text[start:end]!r}, which this tokenizer cannot "
                    "write except as a control token"
                )
        return [originals.get(token, token) for token in encoding.ids]

    @cached_property
    def _aliased(self) -> tuple["tokenizers.Tokenizer", dict[int, int]]:
        """The copy, and the original id of each of its added tokens, which it numbers anew."""
        described = json.loads(self._tokenizer.to_str())
        added = described["added_tokens"]
        for token in added:
            if token["id"] in self._controls:
                alias = self._aliases[token["content"]]
                token.update(content=alias, normalized=False, single_word=False)
        copy = type(self._tokenizer).from_str(json.dumps(described))
        return copy, {copy.token_to_id(token["content"]): token["id"] for token in added}


def _ids(tokenizer: "tokenizers.Tokenizer", text: str) -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False).ids)


def _find_template(folder: Path, settings: dict[str, Any]) -> str:
    template = settings.get("chat_template")
    if os.path.lexists(path := folder / "chat_template.jinja"):
        try:
            template = path.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise Error(f"cannot read {path}: {error}", code=ErrorCode.IO) from error
    if isinstance(template, list):
        named = {item.get("name"): item.get("template") for item in template if type(item) is dict}
        template = named.get("default")
    if not isinstance(template, str) or not template:
        raise Error(f"{folder} has no chat template, so give the model a plain prompt")
    return template


def _raise_exception(message: str) -> NoReturn:
    raise Error(message)
