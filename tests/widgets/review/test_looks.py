from dataclasses import replace
from pathlib import Path

import pytest

from sayso.agent.review.requests import Action, Commands, Request
from sayso.workspace.processes.command import Command
from support.folding import changes
from support.review import PAGER, Host, pager, ten_files

SMALL, LARGE = (80, 24), (160, 48)
ONE = Request("Edit src/pager.py", (pager(PAGER.replace("end - 1", "end")),))
TEN = Request("Change 10 files", ten_files(), rules=("edit_file(src/**)",))
LINE = "pytest -q tests/test_pager.py && git commit --all --message 'Keep the last item of a page'"
RUN = Request(
    "Run a command",
    Command(LINE, Path("/project")),
    asker="tests",
    rules=("exec(pytest*)", "exec(git commit*)"),
)
CLEAN = Request(
    "Run a command",
    Command("rm -r build\nmake dist", Path("/project")),
    warnings=("Undo will not cover build: it is ignored.",),
)
SEVERAL = Request("Run 3 commands", Commands((RUN, CLEAN, CLEAN)), rules=RUN.rules)
FETCH = Request("Fetch a page", Action("web_fetch", "GET https://docs.python.org/3/"))
SAVED = replace(
    ONE,
    follows=replace(ONE, subject=(pager(PAGER.replace("end - 1", "end") + "# x\n"),)),
    warnings=("src/pager.py was saved meanwhile, and merged.",),
)

_USES = {f"src/view_{n}.py": f"def show():\n    return load_page({n})\n" for n in range(15)}
_RENAMED = {name: text.replace("load_page", "fetch_page") for name, text in _USES.items()}
_RENAMED["src/view_7.py"] = "def show():\n    return fetch_page(8)\n"
_RENAMED["src/view_9.py"] += "    load_page.cache_clear()\n"
FOLDED = Request(
    "Change 16 files",
    changes(_USES | {"src/pager.py": PAGER}, _RENAMED | {"src/paging.py": PAGER})[0],
)

_HEAD = "import json\nimport os\nimport sys\n"
_DUMP = "def dump():\n    names = sorted(os.environ)\n"
_DUMP += "    text = json.dumps(names)\n    sys.exit(text)\n"
MOVED = Request(
    "Change 2 files",
    changes(
        {"src/core/pager.py": f"{_HEAD}{PAGER}DEBUG = True\n{_DUMP}dump()\n"},
        {"src/core/pager.py": PAGER, "src/core/debug.py": f"{_HEAD}\n{_DUMP}"},
    )[0],
)

_RAN = (f"✓ exit 0: (in api) {LINE}", f"✗ exit 1: {LINE} && {LINE}")
DRAFT = replace(TEN, title="Keep the draft", rules=(), details=_RAN, draft="waits")

STATES = {
    "draft": (DRAFT, SMALL, "dark", []),
    "folded": (FOLDED, (80, 28), "dark", []),
    "moved": (MOVED, (80, 28), "dark", ["j", "space"]),
    "unarmed": (ONE, SMALL, "dark", None),
    "one_edit": (ONE, SMALL, "light", []),
    "files_small": (TEN, SMALL, "dark", ["j", "space", *"cwhy", "enter"]),
    "files_large": (TEN, (220, 48), "dark", []),
    "unseen_large": (TEN, LARGE, "light", [*"]]o]"]),
    "keys": (TEN, SMALL, "dark", ["?"]),
    "search": (TEN, SMALL, "light", [*"/size", "enter"]),
    "message": (ONE, SMALL, "dark", [*"fno"]),
    "editor": (ONE, SMALL, "dark", ["e"]),
    "revised": (SAVED, SMALL, "dark", []),
    "undo": (replace(ONE, title="Undo", in_turn=False), SMALL, "dark", []),
    "command": (RUN, SMALL, "dark", []),
    "commands": (SEVERAL, SMALL, "dark", ["j", "space"]),
    "rules": (RUN, SMALL, "light", ["a", "tab"]),
    "action": (FETCH, SMALL, "dark", []),
}


@pytest.mark.parametrize("state", STATES)
def test_modal(snap_compare, state):
    request, size, theme, keys = STATES[state]
    app = Host(request.follows or request, theme=theme, delay=600 if keys is None else 0)

    async def prepare(pilot):
        if request.follows:
            await app.ask(request)
        app.modal.set_waiting(2 if request.asker else 0)
        while app.modal.is_folding or (keys is not None and not app.modal.armed):
            await pilot.pause()
        await pilot.press(*keys or ())
        await pilot.pause()

    assert snap_compare(app, terminal_size=size, run_before=prepare)
