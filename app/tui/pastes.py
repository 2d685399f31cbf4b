"""Large pastes and images stand in the prompt as short tokens."""

import re
from collections.abc import Iterable
from itertools import count

from ...agent.messages import Image

MAX_LINES = 10
MAX_CHARACTERS = 1000
"""A paste with more than either is folded."""
MAX_RECALLED_CHARACTERS = 10_000

_TOKEN = re.compile(r"\[(?:paste \d+: [\d,]+ (?:lines|characters)|image \d+)\]")


class Pastes:
    """What each token stands for. Nothing is forgotten, since undo may bring a token back."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._images: dict[str, Image] = {}
        self.earlier = set[str]()
        """What was pasted in the prompts of the history."""
        self._taken = set[str]()

    def reserve_tokens_in(self, prompts: Iterable[str]) -> None:
        """So that a prompt of another run names no image of this one."""
        self._taken.update(_TOKEN.findall("\n".join(prompts)))

    def fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= MAX_LINES and len(text) <= MAX_CHARACTERS:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        token = f"[paste {len(self._texts) + 1}: {size}]"
        self._texts[token] = text
        return token

    def refold(self, text: str) -> str:
        """For text that comes back to the prompt."""
        for pasted in self.earlier.difference(self._texts.values()):
            if pasted in text:
                self.fold(pasted)
        text = self.with_tokens(text)
        return self.fold(self.unfold(text)) if len(text) > MAX_RECALLED_CHARACTERS else text

    def with_tokens(self, text: str) -> str:
        """`text` with each large paste in it replaced by its token."""
        for token, pasted in sorted(self._texts.items(), key=lambda pair: -len(pair[1])):
            text = text.replace(pasted, token)
        return text

    def texts_in(self, text: str) -> list[str]:
        return [pasted for pasted in self._texts.values() if pasted in text]

    def unfold(self, text: str) -> str:
        return _TOKEN.sub(lambda match: self._texts.get(match[0], match[0]), text)

    def add_image(self, image: Image) -> str:
        tokens = (f"[image {number}]" for number in count(1))
        token = next(t for t in tokens if t not in self._images and t not in self._taken)
        self._images[token] = image
        return token

    def images_in(self, text: str) -> tuple[Image, ...]:
        tokens = dict.fromkeys(_TOKEN.findall(text))
        return tuple(self._images[token] for token in tokens if token in self._images)

    def lost_images_in(self, text: str) -> list[str]:
        """The tokens of an earlier run, which stand for nothing now."""
        tokens = _TOKEN.findall(self.with_tokens(text))
        return [token for token in tokens if "image" in token and token not in self._images]

    def token_ending(self, text: str) -> str:
        """The token with which `text` ends, if any."""
        token = text[text.rfind("[") :]
        return token if token in self._texts or token in self._images else ""
