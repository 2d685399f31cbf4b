import importlib
import sys
from itertools import count

import pytest

from sayso.app.config.files import all_settings, change_config, declared
from sayso.app.config.load import load_config
from sayso.app.models.services import service_for
from sayso.session.options import UsageError
from support.model_server import call

HOOK = "[[hooks.before_tool]]\n"


def project_config(project, text):
    (project / ".sayso").mkdir(exist_ok=True)
    (project / ".sayso/config.toml").write_text(text)


def test_a_syntax_error_names_file_and_line_and_nothing_runs(cli, server, configure):
    path = configure(text := '[permissions]\ndeny = ["exec(git push*)"]\nallow = = []\n')
    ran = cli("run", *server.flags(), "Go")
    assert ran.status == 2 and str(path) in ran.err and "line 3" in ran.err
    with pytest.raises(UsageError):
        change_config(path, lambda document: document.update(model="x"))
    assert (server.requests, path.read_text()) == ([], text)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("\n[tools.exec]\n# timout = 1\ntimout = 5", "line 4: tools.exec.timout: .* is timeout"),
        ("Mode = 'ask'", "line 1: Mode: .* is mode"),
        ("theme = 'dark'\nmode = 'yolo'", "line 2: mode: Input should be 'ask'"),
        ("[permissions]\ndeny = 'exec'", "line 2: permissions.deny: .* list"),
        ("[models.'openai/a.b']\nsmal = true", "line 2: .* is small"),
        ("mode = 'ask'".encode("utf-16"), "Save it as UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("mode = 'ask' x", r"newline or end of document after a statement \(at line 1, column 14"),
        ("mode = 'ask'\ntheme = [", r"\(at line 2\)"),
        ("[tools]\nblock_paths = [\n  'a',\n  '',\n]", "toml, line 4: An entry of block_paths"),
        ("\ntools.allow_paths = [' ']", "line 2: An entry of allow_paths"),
        ('[permissions]\r\ndeny = [\r\n"exec(a)",\r\n"exec(b"]', "line 4: The rule 'exec.b'"),
        ("[permissions]\ndeny = []\nallow = ['exec()']", "line 3: The rule"),
        ('[tools.exec]\ndeny_patterns = [\n"\\\\s(a"]', "line 3: .* in deny_patterns"),
        ("[tools.exec]\nallow_patterns = ['(a']", "line 2: .* in allow_patterns"),
        (f"{HOOK}command = 'a'\n{HOOK}command = 3", "line 4: hooks.before_tool.command"),
        (f"{HOOK}command = 'a'\n{HOOK}{HOOK}command = 'b'", "line 3: .*command: Field required"),
        ("[permissions]\nask = []", "no such setting. There are: allow, deny"),
        ("permissions = ['exec']", "permissions: this is a table"),
        ("providers.a.key_variable = 'A'", "key_variable: the name must end"),
    ],
    ids=count(),
)
def test_a_bad_setting_is_named_with_its_line(project, configure, text, told):
    configure(text)
    with pytest.raises(UsageError, match=told):
        load_config(project)


def test_a_file_saved_on_windows_reads_the_same(project, configure):
    configure(b"\xef\xbb\xbfmode = 'plan'\r\n\r\n[tools.exec]\r\ntimeout = 5\r\n")
    settings = load_config(project).settings
    assert (settings.mode, settings.tools.exec.timeout) == ("plan", 5)


def test_a_change_keeps_comments(configure):
    path = configure("# mine\nmode = 'ask'  # for now\n")
    change_config(path, lambda document: document.update(theme="light"))
    assert path.read_text() == "# mine\nmode = 'ask'  # for now\ntheme = \"light\"\n"


def test_an_untrusted_project_can_narrow_but_not_widen(project, configure):
    configure("[permissions]\ndeny = ['exec(a)']\n[tools]\nrestrict_to_workspace = true")
    project_config(
        project,
        "mode = 'auto'\nbase_url = 'http://localhost:1'\n"
        "[permissions]\nallow = ['exec']\ndeny = ['exec(b)']\n"
        "[tools]\nrestrict_to_workspace = false",
    )
    settings = load_config(project).settings
    assert (settings.mode, settings.base_url, settings.permissions.allow) == ("ask", None, [])
    assert settings.tools.restrict_to_workspace
    assert settings.permissions.deny == ["exec(a)", "exec(b)"]


def test_trust_is_for_that_content_only(cli, server, project):
    server.respond = lambda body: (
        "Done." if server.results(body) else call("exec", command="touch m")
    )
    project_config(project, "mode = 'auto'")
    assert "not trusted" in cli("run", *server.flags(), "Go").err
    assert not (project / "m").exists()
    assert 'mode = "auto"' in cli("trust", "--yes").out
    cli("run", *server.flags(), "Go")
    assert (project / "m").exists()
    project_config(project, "mode = 'auto'\n[tools.exec]\npass_env = ['OPENAI_API_KEY']")
    assert load_config(project).settings.mode == "ask"


def test_a_rule_for_a_tool_that_does_not_exist_is_pointed_out(cli, server):
    server.script("Done.")
    told = cli("run", *server.flags(), "--deny", "exce(rm *)", "--deny", "exec(rm *)", "Go").err
    assert told.count("names no tool") == 1 and "exce(rm *)" in told and "mean exec?" in told


@pytest.mark.parametrize("model", ["anthropic/b", "openai/b"])
def test_the_users_server_stays_with_its_provider_under_a_projects_model(project, configure, model):
    configure('model = "openai/a"\nbase_url = "http://127.0.0.1:1/v1"\napi = "responses"')
    project_config(project, f'model = "{model}"')
    load_config(project).untrusted[0].trust(project)
    settings = load_config(project).settings
    assert service_for("anthropic", settings).is_preset
    own = service_for("openai", settings)
    assert (own.url, own.protocol) == ("http://127.0.0.1:1/v1", "responses")


@pytest.fixture
def new_feature(tmp_path, monkeypatch):
    """A folder that stands for `tools/`, with one feature that nothing else knows of."""
    (folder := tmp_path / "tools/weather").mkdir(parents=True)
    (folder / "settings.py").write_text(
        "from sayso.agent.settings import Section\n"
        "from sayso.session.settings import Setting\n"
        "class Weather(Section):\n"
        "    city: str = 'Oslo'\n"
        "WEATHER = Setting('tools.weather', Weather)\n"
    )
    monkeypatch.setattr(importlib.import_module("sayso.tools"), "__path__", [str(folder.parent)])
    for cached in (declared, all_settings):
        cached.cache_clear()
    yield importlib.import_module("sayso.tools.weather.settings").WEATHER
    for name in ("sayso.tools.weather.settings", "sayso.tools.weather"):
        del sys.modules[name]
    for cached in (declared, all_settings):
        cached.cache_clear()


def test_a_new_features_settings_are_read_checked_and_need_trust(project, configure, new_feature):
    assert load_config(project).settings.get(new_feature).city == "Oslo"
    configure('[tools.weather]\ncity = "Lima"\n')
    project_config(project, '[tools.weather]\ncity = "Rome"\n')
    config = load_config(project)
    assert config.settings.get(new_feature).city == "Lima"
    assert config.untrusted[0].withheld == ("tools.weather.city",)
    configure('[tools.weather]\ncty = "Lima"\n')
    with pytest.raises(UsageError, match=r"line 2: tools.weather.cty: .* The nearest is city"):
        load_config(project)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('deny = ["exec"]', "Put it under [permissions]."),
        ('[permissions]\nmode = "plan"', "Put it above the first table."),
        ("[tools]\ndeny_patterns = []", "Put it under [tools.exec]."),
        ("timeout = 5", "under [verify] or [tools.exec]"),
        ("context_window = 5", "Put it under [models.NAME]."),
        ("[exec]\ntimeout = 5", "Its full name is tools.exec."),
        ('[hooks.before_tool]\ncommand = "true"', "head each with [[hooks.before_tool]]."),
    ],
)
def test_a_setting_in_the_wrong_table_is_shown_the_right_one(cli, configure, text, advice):
    configure(text)
    assert advice in cli("permissions", "check", "ls").err


def test_a_projects_bad_entry_is_a_fault_only_where_it_counts(project):
    project_config(project, "[permissions]\nallow = ['exec()']")
    assert load_config(project).untrusted[0].withheld == ("permissions.allow",)
    project_config(project, "[permissions]\ndeny = ['exec(']")
    with pytest.raises(UsageError, match=r"\.sayso/config\.toml, line 2: The rule"):
        load_config(project)
