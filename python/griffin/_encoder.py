"""From texts to an encoder's tokens, as sentence-transformers makes them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._extras import read_object
from ._options import check_unicode
from ._text import Tokenizer
from ._types import Error

if TYPE_CHECKING:
    import tokenizers

_TEXTS_AT_A_TIME = 2048  # Ctrl-C is seen only between them.


class EncoderTexts:
    """A text stays text: a marker in it, such as [SEP], is split like any other word."""

    def __init__(self, folder: Path, model_type: str, max_length: int) -> None:
        self._max_length = max_length
        self._tokenizer = Tokenizer(folder, model_type).for_plain_text(max_length)
        self._lowers = bool(read_object(folder / "sentence_bert_config.json").get("do_lower_case"))
        self._config = read_object(folder / "config_sentence_transformers.json")

    def prefix(self, operation: str, prompt_name: str | None) -> str:
        """What the model wants before each text, such as "query: "."""
        name = prompt_name or self._config.get("default_prompt_name")
        if not name:
            return ""
        prompts = self._config.get("prompts")
        known = prompts if isinstance(prompts, dict) else {}
        if not isinstance(prefix := known.get(str(name)), str):
            raise Error(f"{operation}: the model has no prompt {name!r}, but only {sorted(known)}")
        return prefix

    def encode(
        self, operation: str, texts: Sequence[str], prefix: str, query: str | None = None
    ) -> list["tokenizers.Encoding"]:
        """With a query, each text is the second of a pair, and the prefix goes before the query."""
        for index, text in enumerate(texts):
            check_unicode(text, f"{operation}: text {index}")
        fold = str.lower if self._lowers else str
        encodings = []
        for start in range(0, len(texts), _TEXTS_AT_A_TIME):
            encodings += self._tokenizer.encode_batch_fast(
                [
                    fold(prefix + text) if query is None else (fold(prefix + query), fold(text))
                    for text in texts[start : start + _TEXTS_AT_A_TIME]
                ]
            )
        if cut := [index for index, encoding in enumerate(encodings) if encoding.overflowing]:
            warnings.warn(
                f"{operation}: the model reads only {self._max_length} tokens, so {len(cut)} of "
                f"the texts were cut short, the first at index {cut[0]}",
                stacklevel=3,
            )
        return encodings
