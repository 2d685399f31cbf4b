import json
import logging
import time
from concurrent.futures import wait
from contextlib import closing
from dataclasses import replace

import httpx2
import pytest

from sayso.app.chat.channel import Channel
from sayso.app.chat.conversation import ChatConversation
from sayso.app.chat.hub import Hub
from sayso.app.chat.settings import CHAT
from sayso.app.config.load import load_config
from sayso.session.stored import session_paths
from sayso.tools.vault.store import open_vault
from support.model_server import call, reply, stalled
from support.sayso import Tui
from support.servers.chat import TOKEN, DiscordServer, TelegramServer
from support.sessions.serving import ended_runs, serving, store_of
from support.waiting import until

OWNER, STRANGER = 7, 666
WRITE = call("write_file", path="new.txt", content="new\n")
EDIT = call("edit_file", path="a.txt", old_text="one", new_text="ONE")

on_telegram = pytest.mark.parametrize("chat", [TelegramServer], indirect=True)
on_discord = pytest.mark.parametrize("chat", [DiscordServer], indirect=True)


@pytest.fixture
def editing_job(project, server, cli):
    (project / "a.txt").write_text("one\n2\n3\n4\n5\n6\n")
    server.script(call("read_file", path="a.txt"), EDIT, "Shouted.")
    cli("cron", "add", "Shout.", "--name", "shout", "--every", "1h", "--yes")
    store = store_of(project)
    store.change(store.find("shout").id, lambda job: replace(job, due=time.time()))
    return project / "a.txt"


def test_a_jobs_edit_is_announced_and_applied_by_one_press_of_a_listed_user(
    project, server, chat, editing_job, cli, caplog, home
):
    caplog.set_level(logging.DEBUG)
    with serving(project, server) as log:
        request = chat.request()
        assert "Shouted." in chat.message("Job “shout” finished").text
        assert "-one\n+ONE" in request.text
        assert ended_runs(project)[0].status == "finished"
        chat.press(STRANGER, request, "Approve")
        assert editing_job.read_text().startswith("one") and not request.edited
        chat.press(OWNER, request, "Approve")
        chat.message("Kept: a.txt")
        assert editing_job.read_text().startswith("ONE")
        assert "Approved" in until(lambda: request.edited)
        assert cli("undo", "--yes").status == 0
        chat.press(OWNER, request, "Approve")
        assert chat.toasts == ["", "", "That request no longer waits."]
    assert editing_job.read_text().startswith("one")
    stored = [path.read_bytes().decode("latin-1") for path in home.rglob("*") if path.is_file()]
    assert not any(TOKEN in text for text in (*log, caplog.text, *stored, str(server.requests)))


@on_discord
def test_a_strangers_press_does_not_use_up_the_request(project, server, chat, editing_job, cli):
    with serving(project, server):
        chat.press(STRANGER, chat.request(), "Approve")
        chat.press(OWNER, chat.request(), "Reject")
        chat.message("Discarded the draft")
    assert editing_job.read_text().startswith("one")
    assert cli("review").out == "No draft waits.\n"


@on_discord
def test_a_draft_that_changed_since_it_was_shown_is_shown_again(project, server, chat, editing_job):
    with serving(project, server):
        first = chat.request()
        editing_job.write_text("one\n2\n3\n4\n5\nsix\n")
        chat.press(OWNER, first, "Approve")
        second = chat.request(2)
        assert editing_job.read_text().startswith("one")
        chat.press(OWNER, second, "Approve")
        chat.message("Kept")
    assert editing_job.read_text() == "ONE\n2\n3\n4\n5\nsix\n"


@on_discord
def test_a_draft_with_buttons_can_be_settled_in_a_terminal(project, server, chat, editing_job, cli):
    with serving(project, server):
        request = chat.request()
        assert cli("review", "discard").status == 0
        chat.press(OWNER, request, "Approve")
        chat.message("settled elsewhere")
    assert editing_job.read_text().startswith("one")


@on_discord
def test_a_draft_with_no_answer_goes_on_waiting_and_shows_no_secret(
    project, server, chat, editing_job, cli, set_up
):
    open_vault().set("KEY", "hunter2-hunter2")
    editing_job.write_text("one\nhunter2-hunter2\n")
    set_up(chat, "draft_timeout = 0.1")
    with serving(project, server):
        assert "waits in sayso review" in until(lambda: chat.request().edited)
    assert "[vault:KEY]" in chat.request().text and "hunter2" not in str(chat.sent)
    assert len(json.loads(cli("review", "--json").out)) == 1
    log = session_paths(project)[0].read_text()
    assert '"by":"left waiting"' in log and '"by":"you"' not in log


def test_a_listed_user_prompts_and_gets_the_reply_and_its_files(project, server, chat):
    (project / "chart.png").write_bytes(b"pixels")
    (project / "data.csv").write_bytes(b"1,2\n")
    answer = "@everyone " + "😀" * (chat.longest // 2)
    files = call("attach", path="chart.png"), call("attach", path="data.csv")
    server.script(reply(*files), reply(answer, piece=5000))
    chat.throttle = 1
    with serving(project, server):
        chat.write(STRANGER, "From a stranger.")
        chat.write(OWNER, "Chart it.")
        until(lambda: len(chat.files()) == 2)
    assert "stranger" not in str(server.requests)
    assert {message.user for message in chat.sent} == {OWNER}
    assert "".join(message.text for message in chat.sent) == answer
    assert [m.file for m in chat.files()] == [("chart.png", b"pixels"), ("data.csv", b"1,2\n")]
    if chat.name == "telegram":
        assert [m.kind for m in chat.files()] == ["sendPhoto", "sendDocument"]


@pytest.mark.parametrize(
    ("chat", "content"),
    [(TelegramServer, "line\n" * 900 + "last\n"), (DiscordServer, "```\n||hidden||\nlast\n")],
    indirect=["chat"],
    ids=["too long", "would be markup"],
)
def test_a_request_that_does_not_fit_goes_whole_as_a_file(project, server, chat, content):
    server.script(call("write_file", path="new.txt", content=content), "Written.")
    with serving(project, server):
        chat.write(OWNER, "Write.")
        request = chat.request()
        name, data = chat.sent[0].file
        assert name in request.text
        assert "".join(f"+{line}\n" for line in content.splitlines()) in data.decode()
        chat.press(OWNER, request, "Approve")
        chat.message("Written.")
    assert (project / "new.txt").read_text() == content


@on_discord
def test_no_answer_in_time_is_a_rejection(project, server, chat, set_up):
    set_up(chat, "answer_timeout = 0.1")
    server.script(call("exec", command="touch made"), "Not done.")
    with serving(project, server):
        chat.write(OWNER, "Touch.")
        chat.message("Not done.")
        chat.press(OWNER, chat.request(), "Approve")
    assert "touch made" in chat.request().text
    assert "No answer came in time" in server.results()[0]
    assert not (project / "made").exists()


@on_discord
def test_a_request_says_that_its_command_keeps_running(project, server, chat):
    server.script(call("exec", command="touch made", run_in_background=True), "Not done.")
    with serving(project, server):
        chat.write(OWNER, "Touch.")
        chat.press(OWNER, chat.request(), "Reject")
        chat.message("Not done.")
    assert "It keeps running in the background." in chat.request().text


@on_discord
def test_what_undo_will_not_cover_is_said_though_nobody_is_asked(project, server, chat, set_up):
    set_up(chat, own='mode = "auto"')
    (project / ".gitignore").write_text(".env")
    (project / ".env").touch()
    server.script(call("exec", command="true"), "Ran.")
    with serving(project, server):
        chat.write(OWNER, "Run.")
        assert chat.message("Undo will not cover ignored files: .env.")


@on_discord
def test_a_question_takes_a_button_or_words(project, server, chat):
    question = call("ask_user", question="Which?", options=["red", "blue"])
    server.script(question, call("ask_user", question="Why?"), "Thanks.")
    with serving(project, server):
        chat.write(OWNER, "Ask.")
        chat.press(OWNER, chat.request(), "2. blue")
        chat.request(2)
        chat.write(OWNER, "For the sky.")
        chat.message("Thanks.")
    colour, reason = server.results()
    assert "blue" in colour and "For the sky." in reason


@on_telegram
def test_words_that_come_at_once_still_answer_the_question(project, server, chat, monkeypatch):
    ask, hear, heard = Hub._ask, ChatConversation.hear, []

    def ask_and_linger(*arguments):
        answer = ask(*arguments)
        until(lambda: "For the sky." in heard)
        wait([answer], 0.2)
        return answer

    def note_and_hear(self, text, sent):
        heard.append(text)
        hear(self, text, sent)

    monkeypatch.setattr(Hub, "_ask", ask_and_linger)
    monkeypatch.setattr(ChatConversation, "hear", note_and_hear)
    server.script(call("ask_user", question="Why?"), "Thanks.")
    with serving(project, server):
        chat.write(OWNER, "Ask.")
        chat.request()
        chat.write(OWNER, "For the sky.")
        answered = until(lambda: chat.sent[1:])[0]
    assert answered.text == "Thanks." and "For the sky." in server.results()[0]


@on_discord
def test_a_channel_has_its_own_limits_and_commands(project, server, chat, set_up):
    set_up(chat, own='mode = "auto"\ntools = ["write_file"]\npaths = ["docs"]')
    allowed = call("write_file", path="docs/a", content="a")
    server.script(reply(WRITE, allowed, call("exec", command="true")), stalled("Hm"), "Afresh.")
    with serving(project, server):
        chat.write(OWNER, "Work.")
        assert server.holding.wait(60)
        outside, _, command = server.results()
        chat.write(OWNER, "/stop")
        chat.message("Stopped.")
        chat.write(OWNER, "/new")
        chat.write(OWNER, "Again.")
        chat.message("Afresh.")
    assert "outside the paths" in outside and "no tool named" in command
    assert (project / "docs/a").exists()
    assert "Work." not in server.prompts()


@on_telegram
def test_neither_a_group_nor_an_old_message_starts_work(project, server, chat):
    chat.write(OWNER, "In a group.", group=True)
    chat.write(OWNER, "Yesterday's.", age=20 * 3600)
    with serving(project, server):
        chat.message("Send it again")
    assert not server.requests and len(chat.sent) == 1


def test_a_bad_token_is_reported_and_not_shown(project, server, chat, monkeypatch, cli):
    variable = f"{chat.name.upper()}_BOT_TOKEN"
    monkeypatch.setenv(variable, "4242:wrong-token")
    with serving(project, server) as log:
        until(lambda: f"Check {variable}" in str(log))
    assert "wrong-token" not in str(log)
    monkeypatch.delenv(variable)
    refused = cli("serve")
    assert refused.status == 2 and f"{variable} is not set" in refused.err


@on_telegram
def test_a_screens_request_is_answered_through_the_servers_poller(project, server, chat, set_up):
    set_up(chat, "relay_after = 0.05")
    server.script(WRITE, "Written.")

    async def story(tui):
        await tui.submit("Write.")
        await tui.until(lambda: chat.sent)
        chat.press(OWNER, chat.request(), "Approve")
        await tui.sees("Written.")

    with serving(project, server):
        until(lambda: chat.polls)
        Tui.play(project, server.flags("chat"), story)
    assert (project / "new.txt").exists() and not chat.conflicts


@on_discord
def test_with_no_server_the_screen_listens_and_the_first_answer_counts(
    project, server, chat, set_up
):
    set_up(chat, "relay_after = 0.05")
    server.script(WRITE, call("write_file", path="other", content="x"), "Ended.")

    async def story(tui):
        await tui.submit("Write.")
        await tui.until(lambda: chat.sent)
        chat.press(OWNER, chat.request(), "Approve")
        await tui.until(lambda: len(chat.sent) == 2)
        await tui.answer("n")
        await tui.sees("Ended.")
        assert "No longer waiting" in await tui.until(lambda: chat.request(2).edited)

    Tui.play(project, server.flags("chat"), story)
    assert [path.name for path in project.iterdir()] == ["new.txt"]


@on_telegram
def test_a_config_that_is_not_read_is_named_once_in_a_conversation(project, server, chat):
    (project / "sayso.toml").write_text("mode = 'plan'")
    server.script("First.", "Second.")
    with serving(project, server):
        chat.write(OWNER, "One")
        chat.message("First.")
        chat.write(OWNER, "Two")
        chat.message("Second.")
    assert sum("sayso.toml is not read" in message.text for message in chat.sent) == 1


def test_a_failure_with_no_message_is_named_by_its_kind(project, chat, monkeypatch):
    def time_out(*_, **__):
        raise httpx2.ReadTimeout("") if chat.name == "telegram" else TimeoutError

    monkeypatch.setattr("httpx2.Client.post", time_out)
    monkeypatch.setattr("discord.Client.create_dm", time_out)
    settings, told = load_config(project).settings.get(CHAT), []
    with closing(Channel(chat.name, settings, told.append)) as channel:
        channel.say(OWNER, "Hello")
    assert len(told) == 1 and told[0].endswith((": ReadTimeout", ": TimeoutError"))


@on_discord
def test_a_reply_says_what_could_not_be_kept(project, server, chat, set_up):
    set_up(chat, own='mode = "draft"\npaths = ["src"]')
    (project / "edit.sh").write_text("echo new > README")
    server.script(call("exec", command="sh edit.sh"), "Updated.")
    with serving(project, server):
        chat.write(OWNER, "Update.")
        assert "Not kept, as outside the paths of this run: README" in chat.message("Updated.").text


@on_discord
def test_a_jobs_question_takes_words(project, server, chat, cli):
    server.script(call("ask_user", question="Which branch?"), "Thanks.")
    cli("cron", "add", "Ask.", "--name", "ask", "--every", "1h", "--yes")
    store = store_of(project)
    store.change(store.find("ask").id, lambda job: replace(job, due=time.time()))
    with serving(project, server):
        chat.request()
        chat.write(OWNER, "The main\none.")
        assert "Job “ask” finished" in chat.message("Thanks.").text
    assert "The main\none." in server.results()[0]


@on_telegram
def test_a_screens_question_takes_words_but_none_from_before_it(project, server, chat, set_up):
    set_up(chat, "relay_after = 0.05")
    server.script(call("ask_user", question="Which?", options=["red", "blue"]), "Thanks.")
    chat.write(OWNER, "Anybody there?", age=300)

    async def story(tui):
        await tui.submit("Ask.")
        await tui.until(lambda: len(chat.sent) == 2)
        chat.write(OWNER, "2")
        await tui.sees("Thanks.")

    Tui.play(project, server.flags("chat"), story)
    assert "blue" in server.results()[0]


@on_discord
def test_prompts_reach_a_server_that_starts_while_a_screen_listens(project, server, chat, home):
    server.script("Served.")
    screens = Channel(chat.name, load_config(project).settings.get(CHAT), print)
    with closing(screens), screens.listening():
        chat.write(OWNER, "Too early.")
        chat.message("start `sayso serve`")
        with serving(project, server):
            until(lambda: any(home.glob("sayso/chat/*/servers/[!.]*")))
            chat.write(OWNER, "Hello,\nthere.")
            chat.message("Served.")
    assert server.prompts() == ["Hello,\nthere."]
