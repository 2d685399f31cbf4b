"""`kb`: notes with a title, each in the folder of its topic."""

import re
from collections import Counter
from pathlib import Path, PurePath
from typing import Literal

from ...agent.calls.tool import FunctionTool, Result, ToolContext
from ...workspace.errors import SaysoError
from ...workspace.wording import count
from ...workspace.workspace import Workspace
from . import notes
from .note_tool import NoteTool, ReviewedWriter

MAX_CONTENT_BYTES = 128 * 1024
MAX_NOTES = 20_000
MAX_FOUND = 15
MAX_LISTED = 200

_PLACE = "kb"
_PART = re.compile(r"\w[\w. -]{0,79}")


class KnowledgeBase(NoteTool):
    def __init__(self, folder: Path, index_file: Path, real: Workspace) -> None:
        super().__init__({_PLACE: folder}, index_file, real)
        self._folder = folder
        self.tool = FunctionTool(self._invoke, "kb", "other")

    def _invoke(
        self,
        context: ToolContext,
        action: Literal["read", "store", "search", "topics", "sync"],
        path: str = "",
        topic: str = "",
        title: str = "",
        content: str | None = None,
        tags: list[str] | str | None = None,
        query: str = "",
    ) -> Result:
        """The user's knowledge base, shared by all projects. store takes topic, title and Markdown
        content, or the path of a note to replace; read takes a path; search takes plain words, a
        topic or both; sync exchanges notes with the git remote."""
        self._index.refresh(context.cancel)
        if action == "read":
            return self._read(self._key(action, path, topic, title))
        if action == "search":
            return self._search(query, self._folder_of(topic))
        if action == "topics":
            return self._topics()
        try:
            if action == "sync":
                from .kb_sync import sync

                return sync(self._folder, self._real.shell, context)
            key = self._key(action, path, topic, title)
            content = notes.checked_content(content, MAX_CONTENT_BYTES)
            return self._store(key, title, content, tags, context)
        finally:
            self._index.expect_changes()

    def _key(self, action: str, path: str, topic: str, title: str) -> str:
        if path.strip():
            return re.sub(r"(?i)\.md$", "", path.strip())
        if not _slug(title):
            raise SaysoError(f"{action} needs a title with a letter or a digit, or a path.")
        return f"{self._folder_of(topic) or 'general'}/{_slug(title)}"

    def _read(self, key: str) -> Result:
        if not (name := self._index.find(_PLACE, key)):
            raise SaysoError(f"There is no note at {key[:200]!r}. search gives the paths.")
        return Result(self._text_of(_PLACE, name), name)

    def _search(self, query: str, topic: str) -> Result:
        if query.strip():
            found = self._index.search(query, MAX_FOUND, below=topic)
            lines = [entry.line(entry.name, query) for entry in found]
        elif topic:
            found = self._index.latest(MAX_LISTED, below=topic)
            lines = [entry.line(entry.name, width=80) for entry in found]
            lines += [f"[The latest {MAX_LISTED}.]"] * (len(found) == MAX_LISTED)
        else:
            raise SaysoError("search needs a query or a topic.")
        return Result(self._listing(lines), count(len(found), "match", "matches"))

    def _topics(self) -> Result:
        topics = self._counts()
        lines = [f"{topic or '(no topic)'}: {n}" for topic, n in sorted(topics.items())]
        return Result("\n".join(lines) or "It is empty.", count(len(topics), "topic"))

    def _counts(self) -> Counter[str]:
        return Counter(name.rpartition("/")[0] for name in self._index.names())

    def _folders(self) -> list[str]:
        """Those that hold a note, at any depth."""
        above = {str(path) for topic in self._counts() for path in PurePath(topic, "_").parents}
        return sorted(above - {"."})

    def _folder_of(self, topic: str) -> str:
        """A folder that was made by hand keeps its spelling."""
        if not topic.strip():
            return ""
        wanted = _topic_slug(topic)
        if not wanted:
            raise SaysoError("A topic needs a letter or a digit.")
        return next((known for known in self._folders() if _topic_slug(known) == wanted), wanted)

    def _store(
        self, key: str, title: str, content: str, tags: list[str] | str | None, context: ToolContext
    ) -> Result:
        if not (name := self._index.find(_PLACE, key)):
            folder, _, stem = key.rpartition("/")
            parts = [stem] if folder in self._folders() else key.split("/")
            if len(parts) > notes.MAX_DEPTH or not all(map(_PART.fullmatch, parts)):
                raise SaysoError("A path is a few plain names, such as python/testing.md.")
            if len(self._index.names()) >= MAX_NOTES:
                raise SaysoError(f"The knowledge base is full, at {MAX_NOTES:,} notes.")
            name = f"{key}.md"
        title = " ".join(title.split())
        if len(title) > 200:
            raise SaysoError("The title is over the limit of 200 characters.")
        store = ReviewedWriter(self._folder, self._real, context)
        is_new = store.write_note(name, content, tags, title)
        verb, did = ("Add", "Stored") if is_new else ("Replace", "Replaced")
        return store.save(f"{verb} {name} in the knowledge base", "store", f"{did} {name}.")


def _slug(text: str) -> str:
    """C, C++ and C# are three subjects."""
    spelled = re.sub(r"(?<=\w)#", "sharp", text.lower().replace("++", "pp"))
    return re.sub(r"\W+", "-", spelled).strip("-")[:60].rstrip("-")


def _topic_slug(topic: str) -> str:
    return "/".join(filter(None, map(_slug, topic.split("/"))))
