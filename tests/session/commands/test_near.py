import pytest

from sayso.app.startup import installed
from sayso.session.commands.base import meant_by


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("exit", ["quit"]),
        ("hlep", ["help"]),
        ("claer", ["clear"]),
        ("stauts", ["status"]),
        ("perm", ["permissions"]),
        ("models", ["model"]),
        ("sessions", ["resume"]),
        ("planning", ["plan"]),
        ("sync", ["git:sync"]),
        ("deploy", []),
        ("tmp", []),
    ],
)
def test_a_near_miss_names_the_right_command_or_none(typed, meant):
    known = [command.name for feature in installed() for command in feature.commands]
    assert meant_by(typed, [*known, "git:sync"]) == meant
