"""How services and models depart from their protocols, and by what signs that is known."""

import re
from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True, slots=True, eq=False)
class Sign:
    says: str = ""
    """A pattern of the service's error. The same model is served by many, so this counts most."""
    models: str = ""
    """A pattern of the models that have it from their first request, after `CLOUD/` if any."""
    refuses: str = ""
    """A field to leave out, of the request or of the replies in its history."""


def _unknown(field: str) -> Sign:
    words = "unsupported|not supported|not permitted|not allowed|extra|unknown|unrecogni|unexpected"
    return Sign(rf"^(?=.*(?<![\w.-])(\w+\.)*{field}\b(?![ .]\w*effort))(?=.*({words}))", "", field)


_MISTRAL = r"(mi[sx]|minis|devs|magis|codes|pix)tral"


class Quirk(Enum):
    """After a refusal, the first one that fits its words and changes the request is tried."""

    # What a request must look like.
    CACHE_MARK_ON_BLOCK = Sign("cache_control", r"^(bedrock|vertex)/")
    """Messages: the mark goes on the last block, and not on the request."""
    NO_CACHE_MARKS = Sign("cache_control")
    NO_THINKING_BINDING = Sign("block_binding|thinking-binding|invalid beta flag")
    NO_SUMMARIES = Sign(r"reasoning\.summary")
    """OpenAI gives them only to a verified organisation."""
    TOOLS_NEED_RESPONSES = Sign(r"use /?v1/responses|only supported in /?v1/responses")
    ONLY_CHAT = Sign(r"^40[45] |^501 ")
    """A gateway without Responses. Then GPT-5.6 takes tools only if it does not reason."""
    NEWER_OUTPUT_LIMIT = Sign(r"use .?max_completion_tokens")
    REPLY_AFTER_RESULTS = Sign(r"roles must alternate|role .{1,3}user.{1,3} after role", _MISTRAL)
    SHORT_IDS = Sign(r"(call id|alphanumeric).{0,99}length (of )?9", _MISTRAL)
    SIGNED_CALLS = Sign(r"missing a .?thought.?signature")
    """Gemini, of calls that another model made."""
    REASONED_CALLS = Sign(
        r"reasoning_content.{0,60}(missing|passed back)|missing .?reasoning_con", "deepseek"
    )
    """Even of a turn that another model took."""
    NO_EMPTY_CONTENT = Sign(r"(text content|content blocks?|text field).{0,60}(empty|blank)")
    NO_STREAM_OPTIONS = Sign("stream_options", refuses="stream_options")
    NO_PROGRESS = Sign("return_progress", refuses="return_progress")
    NO_CACHE_KEY = _unknown("prompt_cache_key")
    NO_INCLUDE = _unknown("include")
    NO_REASONING_CONTENT = _unknown("reasoning_content")
    NO_REASONING_DETAILS = _unknown("reasoning_details")
    NO_REASONING_TEXT = _unknown("reasoning_text")
    NO_REASONING = _unknown("reasoning")
    NO_EXTRA_CONTENT = _unknown("extra_content")
    NO_TOOL_CHOICE = _unknown("tool_choice")

    # What is known of a model, though no error shows it.
    NEVER_CUT = Sign(models=r"claude|gemini|gpt-\d|grok")
    """Only services run these, and they refuse a prompt that is too long."""
    CACHES_ONLY_MARKED = Sign(models="claude")
    NUMBERED_IDS = Sign(models="kimi")
    """`functions.NAME:N` is part of its prompt's format."""

    # What an error means.
    OVERFLOW = Sign(
        r"(prompt|input|messages) (is )?too long|context[ _]?(length|window|size|limit)"
        r"|max(imum)? (allowed )?(prompt|input) length|prompt exceeds max|range of input length"
        r"|request_too_large|too_many_prompt_tokens|(input|prompt) token count.{0,30}exceeds"
        r"|exceeded model token limit|reduce the length of the messages|maximum model length"
        r"|input tokens exceed|.inputs. tokens \+ .max_new_tokens"
    )
    OVER_THE_RATE = Sign(r"request too large for")
    """A 429 for one request that is more than a minute's tokens, so no wait helps."""
    NO_CREDIT = Sign(
        r"insufficient.(quota|balance)|spend_limit_reached|billing_error|credit balance"
    )
    BAD_KEY = Sign(r"api.key.(not valid|invalid|expired)|(incorrect|invalid) api.key")
    BAD_CALL = Sign(
        r"tool_use_failed|output_parse_failed|(malformed|unexpected)_(function|tool)_call"
        r"|(error parsing|failed to parse) tool call"
    )
    BAD_IMAGE = Sign(r"image|multi-?modal")
    STALE_REASONING = Sign(
        r"signature|bound to a different|encrypted.content|redacted_thinking|reasoning. item"
    )

    def fits(self, complaint: str) -> bool:
        says = self.value.says
        return bool(says and re.search(says, complaint, re.IGNORECASE | re.DOTALL))


Quirks = frozenset[Quirk]


def known_quirks(model: str) -> Quirks:
    return frozenset(q for q in Quirk if q.value.models and re.search(q.value.models, model, re.I))


def refused_fields(quirks: Quirks) -> set[str]:
    return {quirk.value.refuses for quirk in quirks}


def reasons(model: str) -> bool:
    """Whether the model's name says that it accepts OpenAI's fields for reasoning."""
    family = re.match(r"gpt-[5-9](?!\d)|o\d|codex", model)
    return bool(family) and "-chat" not in model
