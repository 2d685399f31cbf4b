"""A page's main content as Markdown. Code blocks come through character for character."""

import logging
import re
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

import lxml.html  # pyright: ignore[reportMissingTypeStubs]
import markdownify
import readability  # pyright: ignore[reportMissingTypeStubs]

from ...workspace.wording import code_block

MAX_ELEMENTS = 50_000
MAX_DEPTH = 100
"""Past either, a page gives its plain text and code: layout would take too long."""
SCRIPT_ONLY = (
    "[This page has next to no text without its scripts. Open it with the browser tool instead.]"
)

_MAX_NUMBERED_LIST = 300
# XPath's unions take quadratic time, so elements are picked by walking.
_UNSEEN = ("script", "style", "template", "noscript", "svg", "iframe", "title")
_FURNITURE = ("nav", "select")
_FURNITURE_ROLES = ("navigation", "search", "contentinfo")
_PERMALINKS = ("¶", "#", "§", "🔗", "\u200b", "")
_HEADINGS = ("dt", "summary", "h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = ("p", "div", "li", "tr", "br", "dd", *_HEADINGS)
_LINE_NUMBERS = ("linenos", "lineno", "line-number", "ln")
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#]{1,20})")

# These have no types.
_html: Any = lxml.html
_readability: Any = readability
Element = Any

# Its failures are handled here, and a traceback on stderr would be drawn over the screen.
logging.getLogger("readability").addHandler(logging.NullHandler())


def to_markdown(source: str, url: str) -> str:
    parser = _html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    source = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", re.sub(r"\r\n?", "\n", source))
    # The parser would drop what follows these, which a browser shows.
    source = re.sub(r"(?i)</(body|html)\s*>", "", source)
    try:
        page = _html.document_fromstring(source.encode(), parser)
    except _html.etree.ParserError:  # It has no element at all.
        return ""
    title = " ".join(page.findtext("head/title", "").split())
    scripted = page.find(".//script") is not None
    moved = _moved_to(page, url)
    _resolve_links(page, url)
    _drop(page.iter(*_UNSEEN))
    # Without <body>, the parser takes such tags as <main> for a part of the head.
    _html.etree.strip_tags(page, "head", "body")
    root = _main_part(page)
    code = _CodeBlocks(root)
    _drop(p for p in root.iterdescendants() if _is_furniture(p, root) and not code.count(p))
    if _is_vast(root):
        text = _plain(root)
    else:
        _simplify(root)
        article = _article(root, code) if root is page else root
        text = markdownify.markdownify(
            _html.tostring(article, encoding="unicode", with_tail=False),
            heading_style="ATX",
            bullets="-",
            escape_underscores=False,
            escape_asterisks=False,
            sub_symbol="<sub>",
            sup_symbol="<sup>",
            table_infer_header=True,
        )
    text = code.restore(re.sub(r"\n{3,}", "\n\n", text).strip())
    if moved:
        text = f"{text}\n\n[This page sends its reader on to {moved}]".strip()
    elif scripted and len(text) < 100 and not code.blocks:
        text = f"{text}\n\n{SCRIPT_ONLY}".strip()
    return f"Title: {title}\n\n{text}" if title else text


class _CodeBlocks:
    """Takes the code out of a tree, leaving a word in the place of each block."""

    def __init__(self, root: Element) -> None:
        self._word = f"code{secrets.token_hex(8)}x"
        self.blocks: list[str] = []
        _drop(cell for cell in root.iter("td") if cell.get("class") == "linenos")
        for block in root.xpath(".//pre[not(ancestor::pre)]"):
            fenced, tail = _fenced(block), block.tail
            block.clear()
            block.tag, block.text, block.tail = "p", f"{self._word}{len(self.blocks)}x", tail
            self.blocks.append(fenced)

    def count(self, element: Element) -> int:
        return element.text_content().count(self._word)

    def restore(self, text: str) -> str:
        """At the margin even within a list, so that code can be copied as it stands."""
        first, *rest = text.split(self._word)
        parts = [first]
        for piece in rest:
            number, _, after = piece.partition("x")
            parts[-1] = parts[-1].rstrip()
            parts += self.blocks[int(number)], after.lstrip("\n")
        return "\n\n".join(filter(None, parts)).strip()


def _fenced(block: Element) -> str:
    _drop(block.iter("button"))
    _drop(part for part in block.iter("span") if part.get("class") in _LINE_NUMBERS)
    for line in block.iter("br", "div"):
        if line.tag == "div" and _text_before(line).rstrip(" \t")[-1:] not in ("", "\n"):
            line.text = "\n" + (line.text or "")
        if line.tag == "br" or not _ends_its_line(line):
            line.tail = "\n" + (line.tail or "")
    code = block.text_content().strip("\n")
    around = block.xpath("./code/@class|@class|../@class|../../@class")
    language = _LANGUAGE.search(" ".join(reversed(around)))
    return code_block(code, language[1] if language else "")


def _text_before(line: Element) -> str:
    if (before := line.getprevious()) is None:
        return line.getparent().text or ""
    return before.tail or before.text_content()


def _ends_its_line(line: Element) -> bool:
    if next(line.iterdescendants("br", "div"), None) is not None:
        return True
    return line.text_content().endswith("\n") or (line.tail or "").startswith("\n")


def _moved_to(page: Element, url: str) -> str:
    """A site of static files redirects with a <meta>."""
    for meta in page.xpath("//meta[@http-equiv][not(ancestor::noscript)]"):
        found = re.match(
            r"""(?i)[\d.\s]+[;,]\s*url\s*=\s*['"]?([^'"\s]+)""", meta.get("content", "")
        )
        if found and meta.get("http-equiv").lower() == "refresh":
            with suppress(ValueError):
                return urljoin(url, found[1])
    return ""


def _resolve_links(page: Element, url: str) -> None:
    with suppress(ValueError):
        url = urljoin(url, page.xpath("string(//base/@href)"))
    for element in list(page.iter("a", "img")):
        name = "href" if element.tag == "a" else "src"
        target = element.attrib.pop(name, "").strip()
        element.attrib.pop("title", None)
        if target.startswith("#") and element.text_content().strip() in _PERMALINKS:
            element.drop_tree()
        elif target and not target.lower().startswith(("#", "data:", "javascript:")):
            with suppress(ValueError):
                element.set(name, urljoin(url, target))


def _main_part(page: Element) -> Element:
    marked = [part for part in page.iter() if "main" in (part.tag, part.get("role"))]
    main = max(marked[:10], key=_length, default=None)
    return main if main is not None and _length(main) * 5 > _length(page) else page


def _is_furniture(part: Element, root: Element) -> bool:
    if part.tag == "footer":
        return part.getparent() is root
    if part.tag == "button":  # One that unfolds a section, or picks a tab, is its only title.
        return part.get("role") != "tab" and next(part.iterancestors(*_HEADINGS), None) is None
    return part.tag in _FURNITURE or part.get("role") in _FURNITURE_ROLES


def _simplify(root: Element) -> None:
    """markdownify goes through a whole table for each body, and a whole list for each number."""
    _html.etree.strip_tags(root, "tbody")
    for title in root.iter("summary", "button"):
        title.tail = " " + (title.tail or "")
    for numbered in root.iter("ol"):
        if len(numbered) > _MAX_NUMBERED_LIST:
            numbered.tag = "ul"


def _article(root: Element, code: _CodeBlocks) -> Element:
    """Readability's choice, unless it loses code or much text, as on reference pages it does."""
    with suppress(ValueError):
        document = _readability.Document(_html.tostring(root, encoding="unicode"))
        article = _html.fromstring(document.summary(html_partial=True, keep_all_images=True))
        keeps_code = code.count(article) == len(code.blocks)
        if keeps_code and _length(article) >= _length(root) * 0.6 and _keeps_facts(article, root):
            return article
    return root


def _keeps_facts(article: Element, root: Element) -> bool:
    """Signatures and tables of options are short and full of links, which looks like clutter."""
    kept, given = (len(list(part.iter("dt", "th", "code"))) for part in (article, root))
    return kept >= given


def _is_vast(root: Element) -> bool:
    depth = count = 0
    for event, _ in _html.etree.iterwalk(root, events=("start", "end")):
        depth += 1 if event == "start" else -1
        count += event == "start"
        if depth > MAX_DEPTH or count > MAX_ELEMENTS:
            return True
    return False


def _plain(root: Element) -> str:
    for block in root.iter(*_BLOCKS, "td", "th"):
        block.tail = ("\n" if block.tag in _BLOCKS else " ") + (block.tail or "")
    return "\n".join(" ".join(line.split()) for line in root.text_content().splitlines())


def _length(element: Element) -> int:
    return sum(map(len, element.text_content().split()))


def _drop(elements: Any) -> None:
    for element in list(elements):
        element.drop_tree()
