"""An app of the main screen's widgets alone, and a session to show in it."""

import asyncio
import inspect
from functools import partial
from time import time
from types import SimpleNamespace
from unittest.mock import patch

import textual._wait
from textual._context import active_app, visible_screen_stack
from textual.app import App
from textual.binding import Binding

from sayso.agent import events as ev
from sayso.agent.messages import Reasoning, Reply, Text
from sayso.app.config.screen import Keymap
from sayso.themes import THEMES
from sayso.widgets import pane_layout
from sayso.widgets.pane_layout import PaneLayout
from sayso.widgets.prompt import Prompt
from sayso.widgets.status import Status, StatusLine
from sayso.workspace.changeset import Change, Changeset, File
from sayso.workspace.diff import FileDiff, find_hunks

MAX_ROUNDS = 200
ANSWER = """\
## The cause

`page()` ends its slice **one short**, so each page of a `list[int]` loses its last item.

```python
def page(items, start, end):
    return items[start:end]  # end is already exclusive
```

| Case | Before | After |
|---|--:|--:|
| A full page | 9 | 10 |
| The last page | 2 | 3 |

1. The slice is fixed.
2. No caller relied on the old length:
   - `feed.py` passes it straight on
"""


def strips_of(app):
    """The screen's rows. Textual keeps what is rendered here, so it must be as its own would be."""
    visible_screen_stack.set(app._background_screens)
    return app.screen._compositor.render_strips()


async def settle(app):
    """Until no widget has a message waiting and the screen is laid out, or it never rests."""
    for _ in range(MAX_ROUNDS):
        if not (app.is_running and app.screen_stack):
            return
        screen = app.screen
        nodes = [app, *screen.walk_children(with_self=True)]
        if any(node.message_queue_size or node._next_callbacks for node in nodes):
            await asyncio.sleep(0)
        elif screen._layout_required or screen._scroll_required or screen._callbacks:
            await asyncio.sleep(0.005)
        else:
            return


async def wait_for_rest(min_sleep=0, max_sleep=1):
    """For Textual's pilot. Its own wait takes a process that gets no processor for an idle one."""
    await textual._wait.wait_for_idle(min_sleep, max_sleep)
    if app := active_app.get(None):
        await settle(app)


class DeskApp(App):
    AUTO_FOCUS = "Prompt"
    BINDINGS = (Binding("pageup", "page(-1)"), Binding("pagedown", "page(1)"))

    def __init__(self, events=(), diffs=(), theme="dark"):
        super().__init__()
        for each in THEMES:
            self.register_theme(each)
        self.theme = theme
        self.panes, self.prompt, self.status = PaneLayout(), Prompt(), StatusLine()
        self.submitted = []
        self.panes.agents_key = Keymap({}).key("agents")
        self.panes.greet("/home/dev/pager", Keymap({}).for_newcomers())
        self.panes.take(events)
        self.panes.show_changes(diffs)
        self.status.show(Status("ask", "some-model", 0.12, cost=0.03, hints=("tab panes",)))

    def compose(self):
        yield from (self.panes, self.prompt, self.status)

    def action_page(self, direction):
        self.panes.conversation.action_page(direction)

    def on_prompt_submitted(self, message):
        self.submitted.append(message.text)

    def lines(self):
        return [strip.text.rstrip() for strip in strips_of(self)]

    def shown(self):
        return "\n".join(self.lines())

    def find(self, text):
        """The cell at which `text` starts, on a row without wide characters."""
        return next((line.index(text), y) for y, line in enumerate(self.lines()) if text in line)


def reply(text, reasoning=""):
    return ev.ReplyReceived(Reply((Reasoning(reasoning), Text(text))), "some-model")


def call(name, arguments, *between, seconds=0.008, text="ok", **result):
    return [
        ev.CallStarted(name, name, arguments, time=0),
        *between,
        ev.CallFinished(name, text, **result, time=seconds),
    ]


def change(name):
    return Change(f"/home/dev/pager/{name}", File("old", 0o644), File("new", 0o644))


def pager_diff():
    old = ["def page(items, start, end):\n", "    return items[start:end - 1]\n"]
    new = [old[0], "    return items[start:end]\n"]
    hunks = find_hunks([line.encode() for line in old], [line.encode() for line in new])
    return FileDiff(change("pager.py"), "pager.py", old, new, hunks, ())


def session():
    return [
        ev.PromptSubmitted("the last page is missing an item"),
        reply("", "The slice bounds are the likely cause.\nI should find the function first."),
        *call("grep", {"pattern": "def page"}, summary="1 match"),
        *call("read_file", {"path": "pagr.py"}, text='{"error": "No such file."}', is_error=True),
        *call("edit_file", {"path": "pager.py"}, summary="+1 −1"),
        *call(
            "exec",
            {"command": "pytest -q"},
            ev.ApprovalDecided(("exec",), True, "exec(pytest*)", time=0),
            ev.ChangesApplied(Changeset((change("report.xml"),)), ("exec",), "command"),
            seconds=2.4,
            text="12 passed",
            summary="exit 0",
        ),
        reply(ANSWER),
        ev.CallStarted("last", "exec", {"command": "git commit -am 'Fix the last page'"}),
        ev.ApprovalRequested(("last",), "Run a command"),
    ]


def on_screen(size=(80, 24)):
    """Runs an async test, given `app` and `pilot`, in a fresh DeskApp."""

    def decorate(test):
        async def run(**arguments):
            app = DeskApp()
            # Time stands still, or a busy machine would move a running call to the tool log.
            with patch.object(pane_layout, "time", SimpleNamespace(time=partial(float, time()))):
                async with app.run_test(size=size) as pilot:
                    await test(app, pilot, **arguments)

        def run_test(**arguments):
            asyncio.run(run(**arguments))

        fixtures = list(inspect.signature(test).parameters.values())[2:]
        run_test.__signature__ = inspect.Signature(fixtures)
        return run_test

    return decorate


async def take(pilot, *events):
    pilot.app.panes.take(events)
    await pilot.pause()


async def drag(pilot, start, end):
    await pilot.mouse_down(offset=start)
    await pilot.hover(offset=end)
    await pilot.mouse_up(offset=end)
    return pilot.app.screen.get_selected_text()
