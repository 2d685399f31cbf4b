"""Offers `sayso import` at a project's first start, and tells `sayso doctor` what is unread."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.errors import SaysoError
from ...workspace.folders import project_state
from ...workspace.git.repository import Repository
from .sources import sources


def register(registry: FeatureRegistry) -> None:
    project, repository = registry.workspace.project, registry.workspace.guard.repository
    offered = project_state(repository.in_main(project)) / "import-offered"
    if os.path.exists(offered) or not any(sources(repository)):
        return
    from .plan import make_plan

    with suppress(SaysoError, OSError):
        offered.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        offered.touch()
        if names := dict.fromkeys(found.assistant for found in make_plan(project).adding):
            registry.warnings.append(
                f"`sayso import` brings over your set-up for {', '.join(names)}."
            )


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    from .plan import left_out, make_plan, short

    plan, repository = make_plan(project), Repository.around(project)
    if names := dict.fromkeys(short(found.path, project) for found in plan.adding):
        yield Finding("import", "absent", f"not imported yet: {', '.join(names)}", "sayso import")
    for name, lines in left_out(plan, repository).items():
        yield from (Finding("unread", "absent", f"{name}: {line}") for line in lines)
