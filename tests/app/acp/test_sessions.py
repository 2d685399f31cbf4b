import asyncio
import base64
import io
import threading

import acp
import psutil
import pytest
from acp import schema
from PIL import Image

from support.editor import Editor, words_in
from support.model_server import call, failure, held, reply
from support.servers.mcp_server import COMMAND
from support.waiting import until_async


def image(data):
    return schema.ImageContentBlock(data=base64.b64encode(data).decode(), mime_type="image/png")


def test_with_no_model_the_editor_is_told_and_can_try_again(project, server, configure):
    server.script("Hello.")

    async def story(editor):
        with pytest.raises(acp.RequestError, match="No model is set"):
            await editor.new()
        configure(f'model = "openai/test-model"\nbase_url = "{server.url}/v1"')
        await editor.say("Hi")

    assert Editor.play(project, [], story).text() == "Hello."


def test_bad_requests_get_errors_that_name_the_cause(project, server):
    async def story(editor):
        session, agent = await editor.new(), editor.agent
        for request, cause in [
            (editor.new("project"), "absolute path"),
            (editor.say("Hi", session="other"), "not open"),
            (editor.say(" "), "empty"),
            (editor.say("/quit"), "for the editor"),
            (editor.say("/undoo"), "Did you mean /undo"),
            (editor.say(schema.AudioContentBlock(data="", mime_type="audio/wav")), "no audio"),
            (editor.say(image(b"hi")), "neither text nor"),
            (agent.set_session_mode(session_id=session, mode_id="wild"), "no mode wild"),
            (editor.load("../x"), "has no session"),
        ]:
            with pytest.raises(acp.RequestError, match=cause):
                await request

    Editor.play(project, server.flags("chat"), story)
    assert not server.requests


def test_each_ending_has_its_stop_reason(project, server):
    server.script(
        reply("Cut", stop="length"),
        reply("No", stop="refusal"),
        call("list_dir"),
        failure(400, "Out of credit"),
    )

    async def story(editor):
        reasons = [await editor.say("Go") for _ in range(3)]
        assert reasons == ["max_tokens", "refusal", "max_turn_requests"]
        with pytest.raises(acp.RequestError, match="Out of credit"):
            await editor.say("Go")

    Editor.play(project, [*server.flags("chat"), "--max-turns", "1"], story)


def test_thoughts_text_todos_and_usage_reach_the_editor(project, server, configure):
    configure('[models."openai/test-model"]\ncontext_window = 100000')
    items = ["[x] Look", {"text": "Fix", "status": "active"}, {"text": "No", "status": "dropped"}]
    server.script(reply("A" * 50, call("todo", items=items), reasoning="Hm."), "Done.")
    editor = Editor.play(project, server.flags("chat"), lambda editor: editor.say("Go"))
    assert (editor.text("agent_thought_chunk"), editor.text()) == ("Hm.", "A" * 50 + "Done.")
    assert len(editor.of("agent_message_chunk")) > 2
    steps = [(entry.content, entry.status) for entry in editor.of("plan")[0].entries]
    assert steps == [("Look", "completed"), ("Fix", "in_progress")]
    assert [(u.used, u.size) for u in editor.of("usage_update")] == [(120, 100000)] * 2


def test_sessions_work_side_by_side_each_in_its_own_folder(project, server):
    (other := project.with_name("other")).mkdir()
    write, release = call("write_file", path="a", content="x"), threading.Event()
    server.script(held(write, release), call("write_file", path="b", content="x"), "B.", "A.")

    async def story(editor):
        first, second = await editor.new(), await editor.new(other)
        slow = asyncio.create_task(editor.say("Slow", session=first))
        await asyncio.to_thread(server.holding.wait, 60)
        await editor.say("Quick", session=second)
        await editor.agent.close_session(session_id=second)
        release.set()
        assert await slow == "end_turn"
        listed = await editor.agent.list_sessions(cwd=str(other))
        assert [(s.session_id, s.title) for s in listed.sessions] == [(second, "Quick")]
        await editor.load(first)
        assert editor.text() == "A."

    Editor.play(project, [*server.flags("chat"), "--mode", "edits"], story)
    assert [[p.name for p in folder.iterdir()] for folder in (project, other)] == [["a"], ["b"]]


def test_an_editor_that_hangs_up_leaves_no_command_running(project, server):
    server.script(call("exec", command="echo pid $$ end; exec sleep 100"))

    def shown(editor):
        return "".join(words_in(card) for card in editor.cards if card.content)

    async def story(editor):
        turn = asyncio.create_task(editor.say("Go"))
        await until_async(lambda: not (" end" not in shown(editor)))
        turn.cancel()

    editor = Editor.play(project, [*server.flags("chat"), "--mode", "auto"], story)
    assert not psutil.pid_exists(int(shown(editor).split()[2]))


def test_links_embedded_files_and_images_go_with_the_prompt(project, server):
    (file := project / "my notes.txt").write_text("first\nsecond\n")
    (project / "other.txt").write_text("unasked")
    Image.new("RGB", (2, 2)).save(picture := io.BytesIO(), "PNG")
    embedded = schema.TextResourceContents(uri=f"{project.as_uri()}/b.py", text="@other.txt")
    blocks = [
        "Compare",
        schema.ResourceContentBlock(name="notes", uri=f"{file.as_uri()}#L2:2"),
        schema.EmbeddedResourceContentBlock(resource=embedded),
        image(picture.getvalue()),
    ]
    server.script("Done.")
    Editor.play(project, server.flags("chat"), lambda editor: editor.say(*blocks))
    sent = "\n".join(server.prompts())
    assert 'Compare @"my notes.txt"#L2-2 b.py' in sent and "b.py:\n@other.txt" in sent
    assert "2\tsecond" in sent and "first" not in sent and "unasked" not in sent
    assert "data:image/png" in str(server.requests)


def test_slash_commands_are_offered_and_choose_by_options(project, server):
    editor = Editor.play(project, server.flags("chat"), lambda e: e.say("/mode", answers=["2"]))
    names = {c.name for c in editor.of("available_commands_update")[0].available_commands}
    assert {"undo", "compact", "review"} <= names and not names & {"quit", "theme"}
    assert editor.of("current_mode_update")[0].current_mode_id == "plan"


def test_the_commands_are_offered_anew_when_they_change(project, server):
    server.script("One.", "Two.")

    async def story(editor):
        await editor.say("Go")
        (folder := project / ".agents/skills/tidy").mkdir(parents=True)
        (folder / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidy up.\n---\nTidy.")
        await editor.say("Again")

    lists = Editor.play(project, server.flags("chat"), story).of("available_commands_update")
    assert ["tidy" in {c.name for c in each.available_commands} for each in lists] == [False, True]


def test_the_editors_mcp_servers_are_tools_that_ask(project, server, configure):
    configure("[mcp_servers.off]\nenabled = false")
    server.script(call("mcp__small__facts"), "Done.")
    env = [schema.EnvVariable(name="WORD", value="${AS_IT_IS}")]

    async def story(editor):
        servers = [schema.McpServerStdio(name=n, env=env, **COMMAND) for n in ("small", "off")]
        await editor.new(servers=servers)
        await editor.say("Go", answers=["approve"])

    editor = Editor.play(project, server.flags("chat"), story)
    assert len(editor.requests) == 1 and '"WORD": "${AS_IT_IS}"' in words_in(editor.cards[0])
    assert "server off is left out" in editor.text()


def test_the_editors_mcp_servers_share_one_menu_with_saysos_own(project, server, configure):
    configure('[mcp_servers.own]\ncommand = "true"')
    server.script("Done.")

    async def story(editor):
        its = schema.McpServerStdio(name="its", command="true", args=[], env=[])
        await editor.new(servers=[its])
        await editor.say("Go")

    Editor.play(project, server.flags("chat"), story)
    tools = str(server.requests[0]["tools"])
    assert "mcp__own" in tools and "mcp__its" in tools
    assert tools.count("load this name to list its tools") == 1
