"""List tools; add, remove or log in to MCP servers."""

import argparse
import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ....session.options import UsageError
from ....widgets.text.sanitize import one_line
from ....workspace.cancel import CancelToken
from ....workspace.folders import config_file
from ....workspace.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list, json=False)
    actions = parser.add_subparsers(metavar="ACTION")
    listing = actions.add_parser("list", help="every tool, and why any is missing")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    for name, action, about in (
        ("install", _install, "add an MCP server to your config"),
        ("remove", _remove, "take one out"),
        ("login", _log_in, "log in to one, in your browser"),
        ("logout", partial(_log_in, out=True), "forget its tokens"),
    ):
        one = actions.add_parser(name, help=about)
        one.set_defaults(action=action)
        one.add_argument("name", metavar="NAME")
    install = actions.choices["install"]
    way = install.add_mutually_exclusive_group(required=True).add_argument
    way("--command", help="the program to start")
    way("--url", help="the address of a server on HTTP")
    add = install.add_argument
    add("--args", metavar="JSON", default="[]", help="""its arguments, as '["-y", "x"]'""")
    add("--env", metavar="NAME=VALUE", action="append", default=[], help="for the program")
    add("--header", metavar="NAME:VALUE", action="append", default=[], help="for each request")
    add("--transport", choices=["http", "sse"], help="by default both are tried")


def main(parsed: argparse.Namespace) -> None:
    parsed.action(parsed)


def _list(parsed: argparse.Namespace) -> None:
    from ....tools.mcp.wiring import servers_of
    from ...terminal.progress import warn
    from ..tool_list import open_registry, tool_rows

    with open_registry(Path.cwd()) as registry:
        if (servers := len(servers_of(registry.sources))) and sys.stderr.isatty():
            print(f"Waiting for {count(servers, 'MCP server')} to start…", file=sys.stderr)
        rows = list({row.name: row for row in tool_rows(registry, CancelToken())}.values())
    warn(registry.warnings)
    if parsed.json:
        print(json.dumps([*map(asdict, rows)], indent=2))
        return
    width = min(max(len(row.name) for row in rows), 36)
    for row in sorted(rows, key=lambda row: not row.available):
        print(one_line(f"{row.name:<{width}}  {'Missing. ' * (not row.available)}{row.about}"))


def _install(parsed: argparse.Namespace) -> None:
    import tomlkit

    from ....tools.mcp.names import MAX_SERVER_NAME, server_names
    from ....tools.mcp.settings import MCP_SERVERS, ServerSettings, command_words
    from ...config.files import change_config

    if server_names([name := parsed.name])[name] != name:
        raise UsageError(f"A name has up to {MAX_SERVER_NAME} letters, digits, - and inner _.")
    if parsed.url is not None and not parsed.url.lower().startswith(("http://", "https://", "$")):
        raise UsageError("--url must start with http:// or https://.")
    if not (parsed.url or (parsed.command or "").strip()):
        raise UsageError("--command is empty.")
    env, headers = _pairs(parsed.env, "=", "--env"), _pairs(parsed.header, ":", "--header")
    try:
        settings = ServerSettings(
            command=parsed.command,
            args=json.loads(parsed.args),
            env=env,
            url=parsed.url,
            headers=headers,
            transport=parsed.transport,
        )
    except (ValueError, RecursionError):
        raise UsageError(
            """--args must be a JSON list of strings, as in '["-y", "x"]'."""
        ) from None
    if (settings.args or env) if parsed.url else (headers or parsed.transport):
        raise UsageError("--args and --env go with --command; --header and --transport with --url.")
    table = settings.model_dump(exclude_defaults=True)
    if settings.command and not settings.args:
        table["command"], *args = command_words(settings.command)
        table |= {"args": args} if args else {}

    def add(document: Any) -> None:
        servers = document.setdefault(MCP_SERVERS.key, tomlkit.table(is_super_table=True))
        if name in servers:
            raise UsageError(
                f"{config_file()} has a server {name} already. First: sayso tools remove {name}"
            )
        servers[name] = table

    change_config(config_file(), add)
    print(f"Added {name} to {config_file()}. `sayso tools list` starts it and shows its tools.")


def _pairs(given: list[str], between: str, flag: str) -> dict[str, str]:
    pairs = [text.partition(between) for text in given]
    if not all(name.strip() and mark for name, mark, _ in pairs):
        raise UsageError(f"{flag} takes NAME{between}VALUE.")
    return {name.strip(): value.lstrip() for name, _, value in pairs}


def _remove(parsed: argparse.Namespace) -> None:
    from ....tools.mcp.settings import MCP_SERVERS, OWN_CONFIG, configured_servers
    from ...config.files import remove_table
    from ...config.load import load_config

    name, project = parsed.name, Path.cwd()
    if remove_table(config_file(), MCP_SERVERS.key, name):
        return print(f"Removed {name} from {config_file()}.")
    known = configured_servers(project, load_config(project).settings).definitions
    if name not in known:
        raise UsageError(f"There is no server {name}. There are: {', '.join(known) or 'none'}.")
    if known[name].origin == OWN_CONFIG:
        raise UsageError(f"{name} is in this project's .sayso/config.toml. Remove it there.")
    raise UsageError(
        f"{name} is defined in {known[name].origin}, which sayso does not change. To turn it off, "
        f"put `enabled = false` under [mcp_servers.{name}] in {config_file()}."
    )


def _log_in(parsed: argparse.Namespace, *, out: bool = False) -> None:
    from ....tools.mcp.wiring import log_in, log_out, server_named
    from ...terminal.progress import warn
    from ..tool_list import open_registry

    with open_registry(Path.cwd()) as registry:
        warn(registry.warnings)
        server = server_named(registry.sources, parsed.name)
        (log_out if out else log_in)(server, partial(print, flush=True), CancelToken())
