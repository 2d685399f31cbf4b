"""What the approval modal says about a request, and which keys it offers."""

from textual.content import Content

from ...agent.review.requests import Action, Commands, Request
from ...agent.verify.in_review import KEYS as EVIDENCE_KEYS
from ...workspace.processes.command import Command
from ..text.sanitize import one_line
from .bar import Hint

_ANSWERS = {
    "y": ("approve", "Approve what is on"),
    "n": ("reject", "Reject; so does Esc"),
    "f": ("reply", "Reject with a message"),
    "e": ("edit", "Edit it first"),
    "a": ("always", "Approve, and allow the like"),
    "Y": ("all edits", "Approve this turn's edits"),
    "x": ("stop", "Reject and stop the turn"),
    "z": ("hide", "Hide this, and bring it back"),
}
_DRAFT_ANSWERS = {"y": ("keep", "Keep what is on"), "n": ("discard", "Discard all of it")}
_UNCHANGED_ANSWERS = {"y": ("go on", "Go on with this output")}
_WAITING_ANSWERS = {
    "f": ("go on", "Let the model go on in it"),
    "x": ("later", "Let it wait; so does Esc"),
}
DIFF_KEYS = (
    ("j k", "Next, previous hunk"),
    ("] [", "Next, previous file; also → ←"),
    ("↓ ↑", "Next, previous line"),
    ("space", "Switch it off or on"),
    ("o", "Switch the file off or on"),
    ("enter", "Open a fold; go to a finding"),
    ("!", "Next finding or remark"),
    ("F", "All lines, or folded"),
    ("d", "Mark as read, or unread"),
    ("c", "Comment on the hunk or line"),
    ("A M", "Ask the model; have it review"),
    ("+ -", "More context, usual context"),
    ("/", "Search"),
    ("s", "Side by side, or one column"),
    ("m", "The model's summary of a draft"),
    ("w", "Warnings and commands in full"),
)
_COMMAND_KEYS = (("j k", "Next, previous command; also ↓ ↑"), ("space", "Switch it off or on"))
SCROLL_KEYS = (("pgdn", "Page down; also ctrl+d, ctrl+u"), ("g G", "Start, end"))


def answers(request: Request) -> dict[str, tuple[str, str]]:
    """By key, its label in the bar and its line in the overview."""
    subject = request.subject
    diffs = subject if isinstance(subject, tuple) else None
    offered = {
        "f": request.in_turn,
        "e": not isinstance(subject, Action) and diffs != (),
        "a": request.in_turn and bool(request.rules),
        "Y": request.in_turn and diffs is not None and not request.draft,
        "x": request.in_turn or request.draft == "waits",
    }
    words = _ANSWERS | (_DRAFT_ANSWERS if request.draft else {})
    words |= _WAITING_ANSWERS if request.draft == "waits" else {}
    words |= _UNCHANGED_ANSWERS if request.draft == "tried" and not diffs else {}
    usual = [(key, words[key]) for key in words if offered.get(key, True)]
    own = [(offer.key, (offer.label, offer.about)) for offer in request.offers]
    return dict([*usual[:2], *own, *usual[2:]])


def answer_hints(request: Request, on: int, total: int) -> list[Hint]:
    share = "" if on == total else f" {on:,}/{total:,}"
    elsewhere = {offer.key for offer in request.offers if not offer.in_bar}
    labels = {key: label for key, (label, _) in answers(request).items() if key not in elsewhere}
    return [(key, label + share * (key == "y")) for key, label in labels.items()]


def key_overview(request: Request, width: int) -> str:
    lefts = [f"{key:<2} {about}" for key, (_, about) in answers(request).items()]
    if request.evidence:
        lefts += [f"{key:<2} {about}" for key, (_, about) in EVIDENCE_KEYS.items()]
    has_diffs = isinstance(request.subject, tuple) and request.subject
    moves = DIFF_KEYS if has_diffs else (("↓ ↑", "Scroll"),)
    moves = _COMMAND_KEYS if isinstance(request.subject, Commands) else moves
    offered = {"c": request.in_turn, "m": request.summary, "w": request.details or request.warnings}
    others = [f"{key:<6}{does}" for key, does in (*moves, *SCROLL_KEYS) if offered.get(key, True)]
    return two_columns(lefts, others, width)


def two_columns(lefts: list[str], others: list[str], width: int) -> str:
    if width < 72:
        return "\n".join((*lefts, "", *others))
    lefts += [""] * (len(others) - len(lefts))
    others += [""] * (len(lefts) - len(others))
    return "\n".join(f"{left:<35}{right}" for left, right in zip(lefts, others, strict=True))


def title(request: Request) -> Content:
    asker = f"{one_line(request.asker)} asks: " if request.asker else ""
    return Content.assemble((asker, "$warning"), one_line(request.title, strict=True))


def command_facts(command: Command) -> Content:
    span = (
        ("keeps running in the background", "$warning")
        if command.background
        else (f"times out after {command.timeout:g} s", "$text-muted")
    )
    place = one_line(str(command.folder), strict=True)
    return Content.assemble(("in ", "$text-muted"), place, (" · ", "$text-muted"), span)


def shared_facts(subject: Commands) -> list[Content]:
    """Said once if they hold for every command. Otherwise each has its own."""
    facts = [command_facts(command) for command in subject.commands]
    return facts[:1] if len({each.plain for each in facts}) == 1 else []


def body(request: Request) -> str:
    """For a request that has neither a diff nor a command to show."""
    if isinstance(request.subject, Action):
        return request.subject.detail
    return "\n".join(request.details) or "No file changes."


def too_small(request: Request, width: int, height: int) -> Content:
    """What shows instead of a request that there is no room for."""
    way_out = "lets it wait" if request.draft == "waits" else "rejects"
    text = f"Too small to show this request. Enlarge the terminal to approve. Esc {way_out}."
    fits = Content(text).get_height({}, max(width, 1)) <= height
    return Content.styled(text if fits else f"Too small. Esc {way_out}", "$warning")
