"""What is meant to restrict, and may not, is named at the start."""

import json

import pytest

from sayso.app.config.load import load_config
from sayso.app.config.warnings import findings
from sayso.app.jobs.scheduler import serve
from sayso.session.options import Options
from sayso.workspace.cancel import CancelToken
from support.model_server import call
from support.servers.mcp_server import COMMAND


def hook(matcher, command="true", more=""):
    return f"[[hooks.before_tool]]\nmatcher = '{matcher}'\ncommand = '{command}'\n{more}\n"


@pytest.mark.parametrize("rule", ["exec(touch:*)", "Bash(touch:*)"])
def test_a_deny_rule_from_claude_code_holds_in_auto_mode(cli, server, project, rule):
    server.script(call("exec", command="touch m"), "Done.")
    ran = cli("run", *server.flags(), "--mode", "auto", "--deny", rule, "Go")
    assert ran.status != 2 and "names no tool" not in ran.err and not (project / "m").exists()


def test_a_deny_rule_that_could_never_match_stops_the_start(cli, server, configure):
    configure("permissions.deny = ['http_request(https://a.example/*)']")
    ran = cli("run", *server.flags(), "Go")
    assert (ran.status, server.requests) == (2, []) and "name a host" in ran.err
    assert "name a host" in cli("tools").err


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ("tools.block_paths = ['${NOT_SET}/keys']", "NOT_SET is not set"),
        ("tools.block_paths = ['~nobody-here/keys']", "no home folder"),
        ("permissions.deny = ['read_file($NOT_SET/a)']", "NOT_SET is not set"),
        ("permissions.deny = ['Read(!.env.example)']", "no exception"),
        ("permissions.deny = ['Grep(keys/**)']", "Deny read_file(keys/**)"),
        ("permissions.deny = ['WebSearch(*password*)']", "not the query"),
        ("permissions.deny = ['mcp__githb__*']", "names no MCP server"),
        ("permissions.deny = ['wbe_*']", "names no tool"),
        ("permissions.allow = ['exec(make:*)']", "covers nothing"),
        ("permissions.allow = ['exec(python -)']", "lets any program run"),
        (hook("bash"), "`bash` names no tool"),
        (hook("Edit|Wirte"), "`Wirte` names no tool"),
        (hook("NotebookEdit"), "names no tool"),
        (hook("mcp__githb__.*"), "names no MCP server"),
        (hook("", "python -m guards"), "tool_names"),
    ],
)
def test_a_doubtful_entry_is_named(cli, server, configure, config, told):
    configure(config)
    server.script("Done.")
    ran = cli("run", *server.flags(), "Go")
    assert ran.status == 0 and told in ran.err


def test_a_misspelt_tool_of_a_server_is_named_once_the_server_is_used(cli, server, configure):
    configure(
        "permissions.deny = ['mcp__s__ecko']\n"
        f"[mcp_servers.s]\ncommand = '{COMMAND['command']}'\nargs = {json.dumps(COMMAND['args'])}"
    )
    server.script(call("mcp__s__echo", word="hi"), "Done.")
    told = cli("run", *server.flags(), "--allow", "mcp__s", "Go").err
    assert "mcp__s__ecko names no tool" in told and '"hi"' in server.results()[0]


def test_serve_names_them_too(project, configure):
    configure("tools.block_paths = ['${NOT_SET}/keys']")
    told, cancel = [], CancelToken()
    serve(Options(project), lambda text: (told.append(text), cancel.cancel()), cancel)
    assert "NOT_SET is not set" in told[0]


def test_sound_entries_get_no_warning(cli, server, configure):
    configure(
        "tools.block_paths = ['${HOME}/a', 'routes/$id.tsx']\n"
        "permissions.allow = ['@read-only', 'exec(rake db:*)', 'Bash(ls:*)', 'exec(which node)']\n"
        "permissions.deny = ['Read(./.env)', 'WebSearch', 'EXEC(rm *)', 'mcp__*', 'Task(a)']\n"
        + hook("Edit|Write|NotebookEdit")
        + hook("", "cat >> log")
        + hook("", "python -m guards", "tool_names = 'sayso'")
    )
    server.script("Done.")
    told = cli("run", *server.flags(), "Go").err
    assert "rule" not in told and "Check" not in told


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("tools: Read, Bash(git diff:*)", "not held to `Bash(git diff:*)`"),
        ("allowed-tools: Bash(ls)", "not held to `Bash(ls)`"),
        ("permissionMode: plan", "not held to `permissionMode: plan`"),
        ("disallowedTools: Wirte", "disallows wirte"),
    ],
)
def test_an_agent_that_has_more_than_its_file_says_is_named(cli, server, project, line, told):
    (project / ".claude/agents").mkdir(parents=True)
    (project / ".claude/agents/a.md").write_text(f"---\ndescription: a\n{line}\n---\n")
    server.script("Done.")
    assert told in cli("run", *server.flags(), "Go").err


def test_doctor_names_a_misspelt_tool(project, configure):
    configure("permissions.deny = ['exce(rm *)']")
    [finding] = findings(project, load_config(project).settings)
    assert "Did you mean exec?" in finding.detail
