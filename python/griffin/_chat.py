"""From a conversation to the tokens of a model's chat template."""

import json
import os
import re
import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from ._extras import import_extra
from ._options import check_unicode, wrong_type
from ._types import Error, ErrorCode

if TYPE_CHECKING:
    import jinja2
    import tokenizers

# These tags only mark a reply for training.
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")
# A template looks for these in earlier replies, to leave out their reasoning. They make no turn.
_REASONING_TAGS = ("<think>", "</think>")

Message: TypeAlias = dict[str, Any]


def checked_messages(messages: Iterable[Mapping[str, Any]]) -> list[Message]:
    if isinstance(messages, Mapping) or not isinstance(messages, Iterable):
        raise wrong_type("messages", messages, "a list")
    checked = []
    for index, message in enumerate(messages):
        name = f"chat: message {index}"
        if not isinstance(message, Mapping):
            raise wrong_type(name, message, "a dict with a role and a content")
        role, content = message.get("role"), message.get("content")
        if not isinstance(role, str) or not role.isidentifier():
            raise Error(f"{name} needs a role of one word, such as 'user'")
        if isinstance(content, list) and all(_is_text_part(part) for part in content):
            content = "".join(part["text"] for part in content)
        if content is None and message.get("tool_calls"):
            content = ""
        check_unicode(content, f"{name}'s content")
        checked.append({**message, "content": content})
    if not checked:
        raise Error("chat: there are no messages")
    return checked


def _is_text_part(part: object) -> bool:
    return isinstance(part, Mapping) and isinstance(part.get("text"), str)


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

    @cached_property
    def _compiled(self) -> "jinja2.Template":
        compiled: jinja2.Template = self._environment.from_string(self.source)
        return compiled

    def render(self, messages: list[Message], variables: Mapping[str, object]) -> str:
        """A conversation, up to the start of the next reply."""
        defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
        try:
            return str(self._compiled.render({**defaults, **variables, "messages": messages}))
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
        written = template.source + template.render([{"role": "user", "content": "a"}], {})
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

    def encode(self, messages: list[Message], variables: Mapping[str, object]) -> list[int]:
        escaped = [self._escape_message(message) for message in messages]
        rendered = self._template.render(escaped, self._escape(variables))
        check_unicode(rendered, "chat: the conversation")
        # The template's markers take their aliases, and the message's letters come back.
        text = self._swappable.sub(lambda match: self._swaps[match[0]], rendered)
        if self._tokenizer.encode_special_tokens or self._holds_control(text):
            return self._encode_with_aliases(text)
        return _ids(self._tokenizer, self._template.render(messages, variables))

    def _escape_message(self, message: Message) -> Message:
        escaped: Message = self._escape(message)
        if message["role"] == "assistant":
            for tag in _REASONING_TAGS:
                escaped["content"] = escaped["content"].replace(tag.translate(self._escapes), tag)
        return escaped

    def _escape(self, value: Any) -> Any:  # noqa: ANN401
        """Every text within the value, but for the names that a template compares."""
        if isinstance(value, str):
            return value.translate(self._escapes)
        if isinstance(value, list | tuple):
            return [self._escape(item) for item in value]
        if isinstance(value, Mapping):
            return {
                self._escape_name(key): (self._escape_name if key == "role" else self._escape)(item)
                for key, item in value.items()
            }
        if value is None or isinstance(value, int | float):
            return value
        raise wrong_type("a value for the chat template", value, "one that JSON has")

    def _escape_name(self, name: object) -> Any:  # noqa: ANN401
        is_word = isinstance(name, str) and name.isidentifier() and not self._swappable.search(name)
        return name if is_word else self._escape(name)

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
