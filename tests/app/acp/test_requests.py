import asyncio

import acp
import pytest

from support.editor import Editor, diffs_in, words_in
from support.model_server import call, reply

EDIT = call("edit_file", path="a.py", old_text="1", new_text="2")


@pytest.fixture
def file(project):
    (project / "a.py").write_text("n = 1\n")
    return project / "a.py"


def one_turn(project, server, *answers, flags=(), reason="end_turn"):
    async def story(editor):
        assert await editor.say("Go", answers=answers) == reason

    return Editor.play(project, [*server.flags("chat"), *flags], story)


async def fail():
    raise acp.RequestError.internal_error()


def test_a_batch_of_writes_is_one_request_and_each_call_ends_with_its_diff(project, server, file):
    (project / "old.bin").write_bytes(b"\0\1\2")
    new = call("write_file", path="b.py", content="x = '\u202e'\n")
    server.script(reply(EDIT, new, call("delete_file", path="old.bin")), "Done.")
    editor = one_turn(project, server, "approve")
    ((request, _),) = editor.requests
    wanted = [("a.py", "n = 1\n", "n = 2\n"), ("b.py", None, "x = '\u202e'\n")]
    assert diffs_in(request) == wanted
    assert "U+202E" in words_in(request) and "deleted file, binary" in words_in(request)
    assert [diffs_in(card) for card in editor.cards[:2]] == [wanted[:1], wanted[1:]]
    assert {card.status for card in editor.cards} == {"completed"}


@pytest.mark.parametrize("answer", ["reject", "stop", "allow", "", "offer-t", fail, None])
def test_nothing_but_an_approving_option_approves(project, server, file, answer):
    server.script(EDIT, "Done.")
    one_turn(project, server, answer, reason="cancelled" if answer is None else "end_turn")
    assert file.read_text() == "n = 1\n"
    assert len(server.requests) == (1 if answer in ("stop", None) else 2)


def test_a_command_is_shown_whole_and_as_text_with_its_folder(project, server):
    line = f"echo '```\n{'x' * 300}\x1b' > .git/hook"
    server.script(call("exec", command=line), "Done.")
    ((request, _),) = one_turn(project, server, "reject").requests
    assert f"````sh\n{line.replace(chr(27), '␛')}\n````" in words_in(request)
    assert str(project) in words_in(request).replace("\\", "") and request.title.endswith("…")


def test_a_request_carries_its_warnings(project, server):
    server.script(call("write_file", path=".sayso/config.toml", content="a = 1"), "Done.")
    ((request, _),) = one_turn(project, server, "reject").requests
    assert "can grant authority" in words_in(request)


def test_always_names_its_rule_and_spares_the_next_request(project, server):
    server.script(*[call("exec", command="touch a")] * 2, "Done.")
    ((_, options),) = one_turn(project, server, "session").requests
    assert "exec(touch" in next(o.name for o in options if o.kind == "allow_always")


def test_a_save_withdraws_the_request_and_the_merged_change_is_asked_anew(project, server, file):
    file.write_text("n = 1\n\n\n")
    withdrawn = []

    async def save_instead():
        file.write_text("n = 1\n\n\nmine\n")
        try:
            await asyncio.Future()
        finally:
            withdrawn.append(file.read_text())

    server.script(EDIT, "Done.")
    editor = one_turn(project, server, save_instead, "approve")
    assert withdrawn == ["n = 1\n\n\nmine\n"] and file.read_text() == "n = 2\n\n\nmine\n"
    assert "saved in the meantime" in words_in(editor.requests[1][0])


def test_a_question_is_answered_by_an_option_or_by_the_next_prompt(project, server):
    question = call("ask_user", question="Which?", options=["red", "blue"])
    server.script(question, question, "Green, then.")

    async def story(editor):
        assert await editor.say("Go", answers=["option-2", "chat"]) == "end_turn"
        await editor.say("green")

    editor = Editor.play(project, server.flags("chat"), story)
    (asked, _), (its_call, own_card) = editor.requests[0], editor.cards[:2]
    assert words_in(asked) == "Which?" and "blue" in words_in(its_call)
    assert asked.tool_call_id == own_card.tool_call_id
    first, second = server.results()
    assert "blue" in first and "next message" in second and server.prompts()[-1].endswith("green")


def test_an_approved_plan_changes_the_editors_mode(project, server):
    server.script("1. Do it.", "Done.")

    async def story(editor):
        await editor.agent.set_session_mode(session_id=await editor.new(), mode_id="plan")
        await editor.say("Plan", answers=["approve"])

    editor = Editor.play(project, server.flags("chat"), story)
    assert words_in(editor.requests[0][0]) == "1. Do it."
    assert [update.current_mode_id for update in editor.of("current_mode_update")] == ["ask"]


@pytest.mark.parametrize("answer", [None, "later", "no such option"])
def test_a_draft_outlasts_all_but_a_discard(project, server, file, configure, answer):
    configure('[drafts]\nbackend = "copy"')
    server.script(EDIT, call("exec", command="true"), "Done.")

    async def story(editor):
        await editor.say("Go", answers=[answer])
        assert file.read_text() == "n = 1\n" and "exit 0: true" in words_in(editor.requests[0][0])
        await editor.say("/review", answers=["approve"])

    flags = ["--mode", "draft", "--allow", "exec(true)"]
    Editor.play(project, [*server.flags("chat"), *flags], story)
    assert file.read_text() == "n = 2\n"


@pytest.mark.parametrize(("answer", "text"), [("approve", "n = 2\n"), ("reject", "n = 1\n")])
def test_a_projects_config_counts_once_it_is_trusted(project, server, file, answer, text):
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('mode = "edits"')
    server.script(EDIT, "Done.")
    editor = one_turn(project, server, answer, "reject")
    assert 'mode = "edits"' in words_in(editor.requests[0][0]) and file.read_text() == text
    assert ("not trusted" in editor.text()) == (answer == "reject")


def test_a_subagent_is_a_call_and_asks_under_its_own_name(project, server, file):
    def respond(body):
        if "Fix a.py" in server.prompts(body)[0]:
            return "Fixed it." if server.results(body) else EDIT
        return "Done." if server.results(body) else call("spawn", task="Fix a.py", label="fixer")

    server.respond = respond
    editor = one_turn(project, server, "approve")
    assert editor.requests[0][0].title == "fixer: Edit a.py" and file.read_text() == "n = 2\n"
    (card,) = (card for card in editor.cards if card.title == "Sub-agent fixer")
    assert card.status == "completed" and "Fixed it." in words_in(card)
    assert "Fixed it." not in editor.text()


def test_cards_leave_out_the_words_that_are_for_the_model(project, server, file):
    server.script(EDIT, call("exec", command="sleep 60", run_in_background=True), "Done.")
    rejected, job = one_turn(project, server, "reject", "approve").cards
    assert rejected.status == "failed" and words_in(rejected) == "```\nYou rejected this.\n```"
    assert "Started job 1" in words_in(job) and "use_tool" not in words_in(job)
