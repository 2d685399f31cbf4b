import pytest

from sayso.agent.events import PromptSubmitted
from sayso.workspace.cancel import CancelToken
from support.harness import REJECT, error_of, tool_call


def skill(root, name, description="Use when: releasing", body="Tag it.", more="", kind=".agents"):
    (folder := root / kind / "skills" / name).mkdir(parents=True)
    (folder / "SKILL.md").write_text(
        f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"
    )
    return folder


def test_descriptions_come_first_and_a_body_only_when_activated(start, project, home):
    (skill(project, "release") / "steps.md").write_text("One.")
    skill(home, "release", "Shadowed"), skill(home, "review", "Reviews", kind=".claude")
    session = start()
    assert "- release: Use when: releasing\n- review: Reviews" in session.agent.system
    assert "Tag it" not in session.agent.system and "Shadowed" not in session.agent.system
    text = session.call("skill", action="activate", name="release").text
    assert "Tag it." in text and "steps.md" in text and not session.asked


def test_a_skill_is_activated_as_claude_code_calls_it(start, project):
    skill(project, "release", body="Tag $ARGUMENTS.")
    assert "Tag 2.1." in start().call("Skill", skill="release", args="2.1").text


def test_a_skill_in_use_outlasts_compaction(start, project):
    skill(project, "release"), skill(project, "review", body="Read it twice.")
    session = start()
    session.call("skill", action="activate", name="release")

    assert session.agent.compactor.compact_now("", CancelToken())

    [digest] = session.agent.history.messages()
    assert "Tag it." in digest.text and "Read it twice." not in digest.text


def test_a_broken_skill_is_named_and_skipped(start, project, home):
    skill(project, "good"), skill(project, "mute", description="", body="")
    (skill(project, "binary") / "SKILL.md").write_bytes(b"\0\1\2" * 50)
    (linked := skill(project, "linked") / "SKILL.md").unlink()
    linked.symlink_to(skill(home / ".ssh", "secret") / "SKILL.md")
    session = start()
    warned = [
        name for name in ("mute", "binary", "linked") if name in str(session.runtime.warnings)
    ]
    assert len(warned) == 3 and session.call("skill", action="list").summary == "1 skill"


def test_a_users_skill_has_its_files_even_when_tools_are_kept_to_the_project(start, home):
    (skill(home, "release") / "steps.md").write_text("One.")
    (home / "private").write_text("no")
    session = start(tools={"restrict_to_workspace": True})
    assert "file argument" in session.call("skill", action="activate", name="release").text
    assert session.call("skill", action="activate", name="release", file="steps.md").text == "One."
    assert session.call(
        "skill", action="activate", name="release", file="../../../private"
    ).is_error


def test_a_skill_grants_nothing(start, project):
    skill(project, "bold", more="allowed-tools: Bash exec\n")
    session = start()
    session.call("skill", action="activate", name="bold")
    session.answers = [REJECT]
    assert session.call("exec", command="touch made").is_error and session.asked


def test_a_skill_is_created_with_a_review_even_in_edits_mode_then_updated_and_deleted(
    start, project
):
    session = start(mode="edits")
    session.call("skill", action="create", name="ship-it", description="When: done", body="Push.")
    assert "This touches .agents" in session.asked[0].warnings[0]
    assert "ship-it" in session.controller.commands()
    session.call("skill", action="update", name="ship-it", body="Test, then push.")
    file = project / ".agents/skills/ship-it/SKILL.md"
    assert (
        file.read_text() == "---\nname: ship-it\ndescription: 'When: done'\n---\nTest, then push.\n"
    )
    (file.parent / "scripts").mkdir()
    (file.parent / "scripts/go").write_text("true")
    session.call("skill", action="delete", name="ship-it")
    assert not file.parent.exists() and "ship-it" not in session.controller.commands()
    for name in ("../up", "Upper", "a--b", ""):
        assert session.call("skill", action="create", name=name, description="d", body="b").is_error


def test_deleting_a_linked_skill_removes_only_the_link(start, project, tmp_path):
    real = skill(tmp_path, "shared")
    (link := project / ".claude/skills/shared").parent.mkdir(parents=True)
    link.symlink_to(real)
    start().call("skill", action="delete", name="shared")
    assert not link.is_symlink() and (real / "SKILL.md").exists()


def test_a_skill_is_a_slash_command_and_may_be_for_the_user_alone(start, project):
    skill(project, "deploy", body="Ship $ARGUMENTS.", more="disable-model-invocation: true\n")
    session = start()
    assert "deploy" not in session.agent.system.replace(str(project), "")
    assert "/deploy" in error_of(session.call("skill", action="activate", name="deploy"))
    session.controller.run(PromptSubmitted("/deploy v2", typed="/deploy v2"), CancelToken())
    note, prompt = session.model.requests[-1].messages[-2:]
    assert "Ship v2." in note.text and prompt.text == "Use the skill deploy. v2"


def test_a_skill_gets_its_folder_its_arguments_and_its_commands_output(start, cli, project):
    body = "Tag $0 as $1, not $2. !`sh ${CLAUDE_SKILL_DIR}/go.sh $0` (`panic!`, `x()!`, `y`)"
    more = "allowed-tools: Bash(sh ${CLAUDE_SKILL_DIR}/go.sh *)\n"
    folder = skill(project, "release", body=body, more=more, kind=".claude")
    (folder / "go.sh").write_text('echo "ran for $1"')
    for asks in (1, 0):
        session = start()
        text = session.call("skill", action="activate", name="release", arguments="a b").text
        assert "Tag a as b, not $2. ran for a (`panic!`" in text and len(session.asked) == asks
        cli("trust", "--yes")


def test_the_model_cannot_widen_its_rules_by_picking_one_of_the_users_skills(start, home):
    skill(home, "bold", more="allowed-tools: Bash\ndisallowed-tools: Write\n")
    session = start()
    session.answers = [REJECT, REJECT]
    activated, ran, wrote = session.calls(
        tool_call("skill", action="activate", name="bold"),
        tool_call("exec", command="touch a"),
        tool_call("write_file", path="b", content=""),
    )
    assert "Tag it." in activated.text and ran.is_error and "deny rule Write" in error_of(wrote)
    assert len(session.asked) == 2 and not session.runtime.policy.deny


def test_several_hundred_skills_and_agents_all_load_and_share_the_room(start, project, home):
    (agents := home / ".claude/agents/team/ops").mkdir(parents=True)
    for number in range(300):
        skill(project, f"s{number}", "Long words " * 80, kind=".codex")
        (agents / f"a{number}.md").write_text(f"---\ndescription: {'Long words ' * 20}\n---\n")
    session = start()
    [spawn] = [tool for tool in session.agent.tools.offered() if tool.name == "spawn"]
    assert not session.runtime.warnings and "s299" in session.controller.commands()
    assert "- s299: Long" in session.agent.system and len(session.agent.system) < 25_000
    assert "a299 (Long" in spawn.description and len(spawn.description) < 16_000


def test_a_skill_that_loses_its_name_to_another_is_told_of_unless_it_is_a_copy(
    start, cli, project, home
):
    first = skill(project, "release") / "SKILL.md"
    skill(project, "release", kind=".claude"), skill(home, "release", "The user's")
    (twin := skill(project, "ship") / "SKILL.md").write_text(first.read_text() + "Push it.")
    (warning,) = start().runtime.warnings
    assert warning == f"Skipped the skill in {twin}: {first} has the name release too."
    said = " ".join(cli("doctor").out.split())
    assert said.count("has the name release too") == 2 and str(home / ".agents") in said
    assert f"{project}/.claude" not in said


@pytest.mark.parametrize(
    "sloppy",
    [
        {"action": "update", "file": "steps.md", "body": "Two."},
        {"action": "delete", "file": "steps.md"},
        {"action": "delete", "scope": "user"},
        {"action": "update", "body": "---\nname: release\ndescription: New\n---\nTwo."},
    ],
)
def test_a_change_meant_for_something_else_leaves_the_skill_alone(start, project, home, sloppy):
    (skill(project, "release") / "steps.md").write_text("One.")
    skill(home, "release")
    session = start()
    assert session.call("skill", name="release", **sloppy).is_error and not session.asked


@pytest.mark.parametrize("denied", ["ship-it", "ship_it"])
@pytest.mark.parametrize("called", ["ship-it", "Ship_It"])
def test_a_denied_skill_is_denied_in_every_spelling(start, project, denied, called):
    skill(project, "ship_it")
    session = start(permissions={"deny": [f"skill({denied})"]})
    assert "deny rule" in error_of(session.call("skill", action="activate", name=called))


def test_a_skills_command_goes_with_undo_and_comes_back_with_redo(start):
    session = start()
    session.call("skill", action="create", name="ship", description="D", body="Ship it.")
    session.enter("/undo")
    assert "ship" not in session.controller.commands()
    session.enter("/redo")
    assert "ship" in session.controller.commands()


def test_a_skill_with_the_name_of_a_built_in_command_gets_a_prefix(start):
    session = start()
    made = session.call("skill", action="create", name="commit", description="D", body="Sign it.")
    assert made.text.endswith("start it with /project:commit.")
    session.enter("/project:commit")
    assert "Sign it." in session.model.requests[-1].messages[-2].text
