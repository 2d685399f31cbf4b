"""The presenters. Each joins one concern, such as completion, to the SessionView."""

from .agents import Agents
from .attention import Attention
from .changes import Changes
from .completion import Completion
from .composing import Composing
from .recall import Recall
from .relay import Chat
from .results import Excerpts, Jobs
from .schedules import Schedules
from .shell import UserShell
from .status import Drafts, Usage
from .upcoming import Queued, Todos

PRESENTERS = (
    *(Agents, Attention, Changes, Chat, Completion, Composing, Drafts),
    *(Queued, Recall, Schedules, UserShell, Todos, Usage, Excerpts, Jobs),
)
"""In the order in which they claim a prompt, add to the status line and mount their widgets."""
