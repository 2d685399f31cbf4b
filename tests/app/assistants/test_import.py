import json
import shlex
import tomllib

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from sayso.agent.policy import Policy
from sayso.app.assistants.found import overlap
from sayso.app.config.load import load_config
from sayso.tools.extensions.settings import HOOKS
from sayso.tools.mcp.settings import configured_servers
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.processes.command import Command
from support.model.steps import call, reply
from support.servers.mcp_server import COMMAND

CLAUDE, CONFIG = ".claude/settings.json", ".sayso/config.toml"
SERVERS = {"docs": {"command": "docs-server"}}
TOKEN = "ghp_" + "a1B2" * 9


def hook(event, matcher="", **fields):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", **fields}]}]}


GRANTING = {
    CLAUDE: {"permissions": {"allow": ["Bash(make:*)"]}, "hooks": hook("Stop", command="true")},
    ".claude/settings.local.json": {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}},
    ".codex/config.toml": '[mcp_servers.docs]\ncommand = "docs-server"\n',
    ".codex/rules/a.rules": 'prefix_rule(pattern=["make"])\n',
    ".codex/hooks.json": {"hooks": hook("SessionStart", command="true")},
    ".gemini/settings.json": {"tools": {"allowed": ["run_shell_command(make)"]}},
    ".gemini/policies/a.toml": '[[rule]]\ncommandPrefix = "make"\ndecision = "allow"\n',
    ".cursor/cli.json": {"permissions": {"allow": ["Shell(make)"]}},
    ".cursor/permissions.json": {"terminalAllowlist": ["make"]},
    ".cursor/mcp.json": {"mcpServers": SERVERS},
    "opencode.jsonc": {"permission": {"bash": {"*": "ask", "make *": "allow"}}},
    ".vscode/mcp.json": {"servers": SERVERS},
    ".vscode/settings.json": {"chat.tools.terminal.autoApprove": {"make": True}},
}


@pytest.fixture
def imported(cli, project):
    """The project's config afterwards. `said` is the output, on one line."""

    def run(path=project / CONFIG):
        ran = cli("import", "--yes")
        assert ran.status == 0, ran.err
        run.said = " ".join(ran.out.split())
        return tomllib.loads(path.read_text()) if path.exists() else {}

    return run


def granted(project):
    settings = load_config(project).settings
    servers = configured_servers(project, settings).definitions
    hooks = settings.get(HOOKS).model_dump(exclude_defaults=True)
    return bool(settings.permissions.allow or settings.providers or servers or hooks)


@pytest.mark.parametrize("name", GRANTING)
def test_a_projects_file_grants_nothing_until_imported_and_trusted(
    put, project, home, cli, imported, name
):
    text = (
        GRANTING[name] if isinstance(GRANTING[name], str) else json.dumps(GRANTING[name], indent=1)
    )
    comment = "// ours" if text.startswith("{") else "# ours"
    path = put(name, saved := f"\ufeff{comment}\n{text}".replace("\n", "\r\n").encode())
    assert not granted(project)
    config = imported()
    assert config and not granted(project) and "sayso trust" in imported.said
    assert imported() == config and "nothing to import" in imported.said
    assert path.read_bytes() == saved and not (home / "sayso/config.toml").exists()
    cli("trust", "--yes")
    assert granted(project)


def test_it_shows_a_diff_keeps_what_is_there_and_asks_first(put, project, cli, imported):
    own = '# Ours\nmodel = "openai/kept"\n\n[permissions]\nallow = ["exec(ls)"]  # safe\n'
    put(CONFIG, own)
    put(CLAUDE, {"model": "opus", "permissions": {"allow": ["Bash(make:*)"]}, "statusLine": "x"})
    shown = cli("import", "--dry-run")
    assert '+allow = ["exec(ls)", "Bash(make:*)"]  # safe' in shown.out
    assert cli("import").status == 2 and (project / CONFIG).read_text() == own
    assert imported()["model"] == "openai/kept" and "is set already" in imported.said
    assert "statusLine: sayso has no such setting" in imported.said


@pytest.mark.parametrize(
    ("more", "kept"),
    [
        ({"permissions": {"ask": ["Bash(git push:*)"]}}, ["Bash(make)", "Edit(src/**)"]),
        ({"permissions": {"ask": ["Edit(*.lock)"]}}, ["Bash(git *)", "Bash(make)"]),
        ({"permissions": {"deny": ["Bash(git push"]}}, ["Edit(src/**)"]),
        ({"sandbox": {"enabled": True}}, ["Edit(src/**)"]),
        ({"hooks": hook("PreToolUse", "Bash", type="prompt")}, ["Edit(src/**)"]),
        ({"hooks": hook("PreToolUse", command=f"guard {TOKEN}")}, None),
        ("{ broken", None),
    ],
)
def test_an_allow_rule_is_left_out_if_what_narrowed_it_is(put, imported, more, kept):
    put(CLAUDE, {"permissions": {"allow": ["Bash(git *)", "Bash(make)", "Edit(src/**)"]}})
    put(".claude/settings.local.json", more)
    assert imported().get("permissions", {}).get("allow") == kept
    assert "it would be wider without" in imported.said


WORDS = st.lists(st.sampled_from(["git", "push", "p*", "*", "-f"]), min_size=1, max_size=3).map(
    " ".join
)


@given(WORDS, WORDS, st.lists(st.sampled_from(["push", "pull", "-f"]), max_size=2))
def test_rules_that_cover_one_command_overlap(tmp_path, allowed, asked, words):
    rules = f"Bash(git {allowed})", f"Bash({asked})"
    command = Command(" ".join(["git", *words]), tmp_path)
    policies = (Policy(PathGuard(tmp_path), allow=[rule]) for rule in rules)
    if all(policy.judge_command("exec", command).kind == "allow" for policy in policies):
        assert overlap(*rules)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            ".codex/rules/a.rules",
            'prefix_rule(pattern=["git", ["push", "gc"]], decision="forbidden")',
        ),
        (".gemini/settings.json", {"excludeTools": ["run_shell_command(git push)"]}),
        (".gemini/settings.json", {"tools": {"core": ["ShellTool(git status)"]}}),
        (".gemini/policies/a.toml", '[[rule]]\ncommandPrefix = ["git push"]\ndecision = "deny"'),
        (".cursor/cli.json", {"permissions": {"deny": ["Shell(git:push*)"]}}),
        ("opencode.json", {"permission": {"bash": {"*": "deny", "git status": "ask"}}}),
        ("opencode.json", {"agent": {"build": {"permission": {"bash": {"git push*": "deny"}}}}}),
    ],
)
def test_a_restriction_holds_once_imported_with_no_trust(put, imported, verdict, name, content):
    put(name, content)
    imported()
    assert (verdict("git push origin"), verdict("git status")) == ("deny", "ask")


def test_no_secret_is_copied_into_a_project_or_printed(put, project, home, imported):
    servers = {
        "db": {"command": "db", "args": ["--password", "hunter22", "postgres://me:hunter33@db/x"]},
        "git": {
            "command": "git-server",
            "env": {"GH_TOKEN": "hunter44", "OTHER": TOKEN, "LOG": "on"},
        },
        "web": {"url": "https://example.com/mcp?api_key=hunter55"},
        "wiki": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer hunter66"}},
    }
    put(home / ".claude.json", {"projects": {str(project): {"mcpServers": servers}}})
    put(home / ".cursor/mcp.json", {"mcpServers": {"own": servers["git"]}})
    allow = ['Bash(curl -H "Authorization: Bearer hunter77" *)', "Bash(PGPASSWORD=hunter88 psql *)"]
    put(CLAUDE, {"permissions": {"allow": allow}, "env": {"ANTHROPIC_API_KEY": "hunter99"}})
    carried = imported()["mcp_servers"]
    for text in (project / CONFIG).read_text(), imported.said:
        assert "hunter" not in text and TOKEN not in text
    assert carried["git"]["env"] == {"GH_TOKEN": "${GH_TOKEN}", "OTHER": "${OTHER}", "LOG": "on"}
    assert "set the variable WIKI_AUTHORIZATION" in imported.said
    assert "hunter44" in (home / "sayso/config.toml").read_text()


def test_a_projects_settings_cannot_reach_the_users_config_through_a_link(
    put, project, configure, imported
):
    own = configure("")
    (project / ".sayso").mkdir()
    (project / CONFIG).symlink_to(own)
    put(CLAUDE, GRANTING[CLAUDE])
    assert imported(own) == {} and "is a link" in imported.said


@pytest.mark.parametrize("assistant", ["claude", "codex", "opencode"])
def test_the_users_model_and_gateway_work_at_once(put, home, cli, server, monkeypatch, assistant):
    monkeypatch.setenv("WORK_API_KEY", "key")
    url = server.flags("chat")[server.flags("chat").index("--base-url") + 1]
    env = {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a"}
    table = f'base_url = "{url}"\nenv_key = "WORK_API_KEY"\nhttp_headers = {{ X-Team = "a" }}'
    options = {"baseURL": url, "apiKey": "{env:WORK_API_KEY}", "headers": {"X-Team": "a"}}
    name, content = {
        "claude": (CLAUDE, {"model": "m-1", "env": env, "apiKeyHelper": "echo key"}),
        "codex": (
            ".codex/config.toml",
            f'model = "m-1"\nmodel_provider = "w"\n[model_providers.w]\n{table}',
        ),
        "opencode": (
            ".config/opencode/opencode.json",
            {"model": "w/m-1", "provider": {"w": {"options": options}}},
        ),
    }[assistant]
    put(home / name, content)
    assert '+X-Team = "a"' in cli("import", "--yes").out
    server.script("Hello.")
    assert cli("run", "Hi").out.strip() == "Hello." and server.requests[0]["model"] == "m-1"


def test_an_imported_guard_blocks_as_it_did(put, project, cli, server, imported):
    put(".claude/guard.sh", 'grep -q \'"tool_name": "Bash"\' && echo Not here >&2 && exit 2')
    fields = {
        "command": "sh",
        "args": ["${CLAUDE_PROJECT_DIR}/.claude/guard.sh"],
        "if": "Bash(touch *)",
    }
    put(
        CLAUDE,
        {"hooks": hook("PreToolUse", "Bash|PowerShell", **fields) | hook("Setup", command="x")},
    )
    imported()
    assert "a hook on Setup: sayso has no such event" in imported.said
    cli("trust", "--yes")
    server.script(
        reply(call("exec", command="touch a"), call("exec", command="echo fine")), "Done."
    )
    ran = cli("run", *server.flags("chat"), "--mode", "auto", "Go")
    assert "Not here" in server.results()[0] and "fine" in server.results()[1]
    assert "Check the hook" not in ran.err


def test_a_hook_for_half_a_tools_name_does_not_become_one_for_every_tool(put, imported):
    put(CLAUDE, {"hooks": hook("PreToolUse", "Web", command="true")})
    assert "hooks" not in imported()
    assert "a hook on PreToolUse: sayso has no tool that fits Web" in imported.said


def test_the_first_start_offers_it_and_the_doctor_names_what_is_unread(put, cli, server):
    put(CLAUDE, GRANTING[CLAUDE] | {"outputStyle": "Terse"})
    put(".codex/agents/a.toml", "")
    server.script("Done.", "Done.")
    first, second = (cli("run", *server.flags("chat"), "Go").err for _ in range(2))
    assert "`sayso import` brings over your set-up for Claude Code." in first
    assert "import" not in second
    said = cli("doctor").out
    assert (
        f"not imported yet: {CLAUDE}" in said and "outputStyle" in said and ".codex/agents" in said
    )


@pytest.mark.parametrize(
    "content", ["[1]", '{"mcpServers": [1], "mcp": 1, "hooks": 1, "permissions": 1}', "\0"]
)
def test_a_file_of_another_shape_is_named_and_stops_nothing(put, imported, content):
    for name in GRANTING:
        put(name, content)
    assert imported() == {} and imported.said.count("all of it") >= len(GRANTING) - 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".cursor/cli.json", {"permissions": {"deny": ["Mcp(my db:files.read)"]}}),
        (".gemini/settings.json", {"excludeTools": ["my db__files.read"]}),
        (".gemini/policies/a.toml", '[[rule]]\nmcpName = "my db"\ndecision = "deny"'),
        (".gemini/policies/a.toml", '[[rule]]\ntoolName = "mcp_my db_*"\ndecision = "deny"'),
        ("opencode.json", {"tools": {"my_db_files_read": False}}),
        ("opencode.json", {"tools": {"my*": False}}),
    ],
)
def test_a_projects_deny_rule_holds_for_the_users_server_however_it_is_spelt(
    put, home, cli, server, imported, name, content
):
    servers = {"my": COMMAND, "my db": COMMAND}
    put(home / ".gemini/settings.json", {"mcpServers": servers})
    put(home / ".config/opencode/opencode.jsonc", {"mcp": servers})
    put(name, content)
    imported()
    server.script(call("use_tool", name="mcp__my_db__files_read", arguments={}), "Done.")
    cli("run", *server.flags("chat"), "--mode", "auto", "Go")
    assert "deny rule" in server.results()[0]


@pytest.mark.parametrize(
    ("permission", "kept"),
    [
        ({"bash": "ask"}, ["Edit"]),
        ({"edit": {"*": "deny", "docs/*": "allow"}}, ["Bash(git *)"]),
    ],
)
def test_what_a_project_asks_for_is_not_allowed_by_the_users_rule(
    put, home, imported, permission, kept
):
    own = {"permission": {"edit": "allow", "bash": {"*": "ask", "git *": "allow"}}}
    put(home / ".config/opencode/opencode.jsonc", own)
    put("opencode.json", {"permission": permission})
    assert imported(home / "sayso/config.toml")["permissions"]["allow"] == kept
    assert "it would be wider without asking for" in imported.said


def test_geminis_trust_in_a_server_is_carried_unless_a_lost_rule_may_narrow_it(put, imported):
    servers = {"My Docs": {"command": "docs-server", "trust": True}}
    put(".gemini/settings.json", {"mcpServers": servers, "tools": {"allowed": ["save_memory"]}})
    policy = put(".gemini/policies/a.toml", '[[rule]]\ntoolName = "erase"\ndecision = "deny"')
    assert "permissions" not in imported()
    policy.write_text('[[rule]]\ncommandPrefix = "rm "\ndecision = "deny"\ndeny_message = "No"')
    assert imported()["permissions"] == {"deny": ["Bash(rm *)"], "allow": ["mcp__My_Docs__*"]}


@pytest.mark.parametrize(("mode", "carried"), [("plan", "plan"), ("default", None)])
def test_a_careful_mode_of_gemini_is_not_said_to_ask_less(put, imported, mode, carried):
    put(".gemini/settings.json", {"general": {"defaultApprovalMode": mode}})
    assert imported().get("mode") == carried and "asks less" not in imported.said


def test_a_server_starts_as_it_did_in_its_own_assistant(put, cli, imported):
    line = shlex.join([COMMAND["command"], *COMMAND["args"]]).replace("/mcp_", "${/}mcp_")
    put(".cursor/mcp.json", {"mcpServers": {"line": {"command": line, "timeout": 600_000}}})
    table = COMMAND | {"env_vars": ["UNSET_TOKEN"], "startup_timeout_ms": 90_000}
    put(".codex/config.toml", tomlkit.dumps({"mcp_servers": {"optional": table}}))
    servers = imported()["mcp_servers"]
    assert (servers["line"]["timeout"], servers["optional"]["start_timeout"]) == (600, 90)
    cli("trust", "--yes")
    listed = cli("tools", "list").out
    assert "mcp__line__echo" in listed and "mcp__optional__echo" in listed


def test_a_variable_is_said_to_stand_for_all_that_it_replaces(put, imported):
    put(".cursor/mcp.json", {"mcpServers": {"s": {"command": "s", "args": ["--key=hunter22"]}}})
    assert imported()["mcp_servers"]["s"]["args"] == ["${S_ARG_1}"]
    assert "set the variable S_ARG_1 to the whole value that holds it" in imported.said


def test_a_server_that_is_turned_off_is_no_conflict(put, project, home, imported):
    state = {"mcpServers": SERVERS, "disabledMcpServers": ["docs"]}
    put(home / ".claude.json", {"projects": {str(project): state}})
    assert imported()["mcp_servers"] == {"docs": {"enabled": False}}
    assert "Not carried" not in imported.said


def test_opencodes_key_variable_is_carried_without_a_gateway(put, imported):
    provider = {"anthropic": {"options": {"apiKey": "{env:WORK_API_KEY}"}}}
    put("opencode.json", {"model": "anthropic/m-1", "provider": provider})
    assert imported()["providers"] == {"anthropic": {"key_variable": "WORK_API_KEY"}}
