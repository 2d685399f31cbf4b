"""Prints the manual's reference page. Nothing of this machine may show in it.

So sayso is imported only once the environment has been replaced by a bare one.
"""

import argparse
import ast
import dataclasses
import importlib.metadata
import inspect
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import textwrap
import typing
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path

# Tools that need these are offered as if they were there. None of them is ever run.
OPTIONAL_PROGRAMS = ("claude", "codex", "kimi")
OPTIONAL_LIBRARIES = ("playwright",)
OPTIONAL_SETTINGS = {"heartbeat": {"every_seconds": 3600}}
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
ROOT = Path(__file__).resolve().parents[1]
SOURCE = ("agent", "app", "providers", "sdk", "session", "tools", "widgets", "workspace")
LIMIT = re.compile(r"_?(MAX|MOST|LONGEST|LARGEST|TALLEST|DEEPEST)_\w+")


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        isolate(Path(folder).resolve())
        registry, needs = full_registry(stack)
        blocks = [
            "# Reference",
            "`scripts/reference` writes this page from the code. Change the code, and run it.",
            *commands(),
            *slash_commands(registry),
            *keys(),
            *tools(registry, needs),
            *settings(),
            *events(),
            *limits(),
        ]
        page = "\n\n".join(filter(None, blocks)).replace(os.environ["HOME"], "~")
    sys.stdout.buffer.write(f"{page}\n".encode())


def isolate(home):
    for name in ("bin", "project"):
        (home / name).mkdir()
    for name in ("git", "bash"):
        (home / "bin" / name).symlink_to(shutil.which(name))
    for name in OPTIONAL_PROGRAMS:
        (home / "bin" / name).touch(0o755)
    for name in OPTIONAL_LIBRARIES:
        if not find_spec(name):
            sys.modules[name] = module_from_spec(ModuleSpec(name, None))
    installed = importlib.metadata.entry_points
    importlib.metadata.entry_points = lambda **by: (  # Other packages' tools are not sayso's.
        () if by.get("group", "").startswith("sayso") else installed(**by)
    )
    os.environ.clear()
    os.environ.update(
        HOME=str(home),
        SAYSO_HOME=str(home / "sayso"),
        PATH=str(home / "bin"),
        PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
    )
    os.chdir(home / "project")


def full_registry(stack):
    """A registry with every key that a missing tool asks for, and why those tools were missing."""
    from sayso.agent.log.session import Session
    from sayso.app.config.files import all_settings
    from sayso.app.startup import installed
    from sayso.session.features import FeatureRegistry
    from sayso.session.options import Options
    from sayso.session.project import open_workspace

    workspace = stack.enter_context(open_workspace(Path.cwd(), all_settings()().tools))

    def equipped(settings):
        return FeatureRegistry(Options(), settings, workspace, Session(), stack, True).register(
            installed()
        )

    needs = equipped(all_settings()()).missing
    os.environ.update(dict.fromkeys(re.findall(r"\w+_API_KEY", " ".join(needs.values())), "none"))
    return equipped(all_settings().model_validate(OPTIONAL_SETTINGS)), needs


def commands():
    from sayso.app.cli import main_parser, subcommand_names, subcommand_parser

    yield "## Commands"
    root = main_parser()
    yield from command(root, root.description, ())
    for parser in map(subcommand_parser, subcommand_names()):
        yield from command(parser, parser.description, list(map(argument, root._actions)))


def command(parser, about, shared):
    nested = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    own = [
        action
        for action in parser._actions
        if action not in nested and action.dest != "help" and action.help != argparse.SUPPRESS
    ]
    rows = list(map(argument, own))
    # Not `prog` itself, in which versions of Python differ about a parent's arguments.
    yield "### " + code(" ".join(re.findall(r"(?<!\S)[a-z][\w-]*(?!\S)", parser.prog)))
    yield prose(about or "")
    yield table(("Argument", "Does"), [row for row in rows if row not in shared])
    if flags := [row[0] for row in rows if row in shared]:
        yield f"As for `sayso`: {', '.join(flags)}."
    for group in nested:
        helps = {choice.dest: choice.help for choice in group._choices_actions}
        for child in dict.fromkeys(group.choices.values()):
            yield from command(
                child, child.description or helps.get(child.prog.split()[-1]), shared
            )


def argument(action):
    value = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
    value = " ".join(value) if isinstance(value, tuple) else value
    shapes = {0: "", "?": f"[{value}]", "*": f"[{value} …]", "+": f"{value} …"}
    words = f"{', '.join(action.option_strings)} {shapes.get(action.nargs, value)}"
    return code(words.strip()), prose((action.help or "") % vars(action))


def slash_commands(registry):
    from sayso.session.frontend import FrontendKind

    known = registry.all_commands()
    yield "## Slash commands"
    yield table(
        ("Command", "Does", "During a turn", "In plain mode"),
        [
            (code(f"/{name} {c.takes}".strip()), prose(c.about), yes(c.during_turn), yes(plain))
            for name, c in sorted(known.items())
            for plain in [c.needs < FrontendKind.SCREEN]
        ],
    )


def keys():
    from sayso.agent.review.requests import Offer
    from sayso.app.config.screen import Keymap
    from sayso.app.plain import review
    from sayso.widgets.review import wording

    def answers(words):
        return [(key, does) for key, (_, does) in words.items()]

    offers = {
        (value.key, value.about)
        for name, module in list(sys.modules.items())
        if name.startswith("sayso.")
        for value in vars(module).values()
        if isinstance(value, Offer)
    }
    yield "## Keys"
    for title, rows in Keymap({}).sections().items():
        yield f"### {title}"
        rows = [(code(key), prose(does), code(name)) for key, does, name in rows]
        yield table(("Key", "Does", "Name under `[keys]`"), rows)
    for title, rows in {
        "Answering a request": answers(wording._ANSWERS),
        "Reading a request": (*wording.DIFF_KEYS, *wording.SCROLL_KEYS),
        "Answering about a draft": answers(wording._DRAFT_ANSWERS | wording._WAITING_ANSWERS),
        "Answers that only some requests offer": sorted(offers),
        "Plain mode: a request": answers(review.ANSWERS),
        "Plain mode: a hunk": answers(review.HUNK_ANSWERS),
    }.items():
        yield f"### {title}"
        yield table(("Key", "Does"), [(code(key), prose(does)) for key, does in rows])


def tools(registry, needs):
    specs = [(spec, "In every request.") for spec in registry.toolbox(small=False).offered()]
    specs += [(tool.spec, "Loaded when wanted.") for tool, _ in registry.on_demand]
    yield "## Tools"
    yield "Each is described in the words that the model gets. MCP servers add their own."
    for spec, when in specs:
        need = f" Not offered until set up: {needs[spec.name]}." if spec.name in needs else ""
        yield f"### `{spec.name}`"
        yield prose(f"{spec.description}\n\n{when}{need}")
        yield table(("Argument", "Type", "Default", "Is"), list(parameters(spec.input_schema)))
    for name in sorted(needs.keys() - {spec.name for spec, _ in specs}):
        yield f"### `{name}`"
        yield prose(f"Offered only once it is set up: {needs[name]}.")


def parameters(schema, above=""):
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else value(field.get("default"))
        yield code(above + name), kind(field), default, prose(field.get("description", ""))
        yield from parameters(field.get("items", {}), f"{above}{name}[].")


def kind(schema):
    if options := schema.get("anyOf"):
        return " or ".join(kind(option) for option in options if option != {"type": "null"})
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(map(code, choices))
    if items := schema.get("items"):
        return f"list of {kind(items)}"
    return schema.get("type", "any")


def settings():
    from sayso.app.config.files import all_settings

    yield "## Settings"
    yield from section(all_settings(), "", "Top level", "")


def section(model, path, title, about):
    from pydantic import TypeAdapter

    docs, rows, below = field_docs(model), [], []
    for name, field in model.model_fields.items():
        key, doc = field.alias or name, prose(docs.get(name) or field.description or "")
        if inner := section_in(field.annotation):
            origin = typing.get_origin(field.annotation)
            place = path + key + ".NAME" * (origin is dict)
            header = f"[[{place}]]" if origin in (list, tuple) else f"[{place}]"
            below += section(inner, f"{place}.", code(header), doc)
        else:
            default = field.get_default(call_default_factory=True)
            default = "required" if field.is_required() else value(default)
            rows.append(
                (code(key), kind(TypeAdapter(field.annotation).json_schema()), default, doc)
            )
    if rows or about:
        yield from (f"### {title}", about, table(("Key", "Type", "Default", "Is"), rows))
    yield from below


def section_in(annotation):
    from pydantic import BaseModel

    if typing.get_origin(annotation):
        return next(filter(None, map(section_in, typing.get_args(annotation))), None)
    is_section = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return annotation if is_section else None


def field_docs(model):
    docs = {}
    for owner in reversed(model.__mro__):
        if owner.__module__.startswith("sayso."):
            for statement, after in itertools.pairwise(class_source(owner).body):
                match statement, after:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        docs[name] = text
    return docs


def events():
    from sayso.agent.events import AnyEvent, Event, LiveEvent
    from sayso.agent.log.session import EVENT_NAMES

    values = {}

    def named(hint):
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if dataclasses.is_dataclass(hint):
            if issubclass(hint, Event):
                return code(EVENT_NAMES[hint])
            values[hint] = None
            return hint.__name__
        if origin is typing.Literal:
            return " or ".join(map(code, parts))
        if origin is tuple:
            return f"{'list' if parts[-1] is ... else 'pair'} of {named(parts[0])}"
        if origin is dict:
            return "object"
        return " or ".join(map(named, parts)) if parts else JSON_TYPES[hint]

    def record(title, kind, skipped=(), note=""):
        docs, hints = field_docs(kind), typing.get_type_hints(kind)
        rows = [
            (code(name), named(hints[name]), prose(docs.get(name, "")))
            for name in (field.name for field in dataclasses.fields(kind))
            if name not in skipped
        ]
        about = ast.get_docstring(class_source(kind)) or ""
        yield from (title, prose(f"{note} {about}"), table(("Field", "Type", "Is"), rows))

    yield from record("## Events", Event)
    common = typing.get_type_hints(Event)
    for kind in typing.get_args(AnyEvent):
        note = "Not stored in the log." if issubclass(kind, LiveEvent) else ""
        yield from record(f"### `{EVENT_NAMES[kind]}`", kind, common, note)
    done = set()
    while kind := next((each for each in values if each not in done), None):
        done.add(kind)
        yield from record(f"### {kind.__name__}", kind)


def class_source(kind):
    return ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0]


def limits():
    yield "## Limits"
    yield "Every maximum in the source. [Limits](limits.md) explains those that you may meet."
    for folder in SOURCE:
        rows = []
        for path in sorted((ROOT / folder).rglob("*.py")):
            module = ast.parse(path.read_text("utf-8"))
            if found := list(maxima(module)):
                link = f"[{path.relative_to(ROOT / folder)}](../{path.relative_to(ROOT)})"
                job = (ast.get_docstring(module) or "").partition("\n")[0]
                rows.append((link, prose(job), "<br>".join(found)))
        if rows:
            yield f"### `{folder}/`"
            yield table(("File", "Its job", "Limits"), rows)


def maxima(module):
    """Read from the text, since some modules import an extra."""
    for statement, after in itertools.pairwise([*module.body, None]):
        match statement:
            case ast.Assign([ast.Name(name)], expression) if LIMIT.fullmatch(name):
                figure = ast.unparse(expression)
                if re.fullmatch(r"[\d\s.*<+()]+", figure):
                    figure = f"{eval(figure):,}"
                else:
                    figure = code(figure)
                match after:
                    case ast.Expr(ast.Constant(str(text))):
                        figure += f". {prose(text)}"
                yield f"{code(name)} {figure}"


def value(default):
    return "" if default is None else code(json.dumps(default, ensure_ascii=False, default=str))


def yes(flag):
    return "yes" if flag else "no"


def code(text):
    return "" if text == "" else f"`{text}`"


def prose(text):
    """Outside code, Markdown would swallow a tag or take stars for emphasis."""
    return re.sub(r"(`[^`]*`)|[<*]", lambda match: match[1] or f"\\{match[0]}", text.strip())


def table(titles, rows):
    """Without its empty columns. With no rows it is nothing."""
    used = [n for n in range(len(titles)) if any(row[n] for row in rows)]
    lines = [
        [" ".join(row[n].split()).replace("|", "\\|") for n in used] for row in (titles, *rows)
    ]
    lines.insert(1, ["---"] * len(used))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if used else ""


if __name__ == "__main__":
    main()
