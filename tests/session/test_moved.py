"""A session follows its project's folder."""

from sayso.agent.events import ChangesApplied
from sayso.agent.log.session import read_events
from sayso.session.stored import bring_along, log_path, write_log
from sayso.workspace.changeset import Change, Changeset, Folder


def test_installed_packages_stay_out_of_the_diffs_after_a_move(project):
    (packages := project / "node_modules").mkdir()
    installed = Changeset.of([Change(str(packages), None, Folder(0o755))])
    log = log_path(project, "one")
    write_log(log, [ChangesApplied(installed, packages=(str(packages),))], project)
    renamed = project.rename(project.with_name("renamed"))
    applied = next(read_events(bring_along(log, project, renamed)))
    assert applied.changeset and not applied.shown
