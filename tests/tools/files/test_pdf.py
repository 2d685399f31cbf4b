import base64
import io
import zlib

import pytest
from acp import schema
from pypdf import PdfWriter

from sayso.app.acp.content import read_prompt
from sayso.tools.files import reading
from sayso.workspace.cancel import CancelToken
from support.harness import error_of


def document(*pages):
    """Each page is a text, or the bytes of its content."""
    font = b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = b" ".join(b"%d 0 R" % (3 + 2 * n) for n in range(len(pages)))
    parts = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Kids[%s]/Count %d>>" % (kids, len(pages))]
    for page in pages:
        drawn = page if isinstance(page, bytes) else b"BT /F 9 Tf (%s) Tj ET" % page.encode()
        packed = zlib.compress(drawn)
        parts.append(b"<</Type/Page/Parent 2 0 R%s/Contents %d 0 R>>" % (font, len(parts) + 2))
        parts.append(
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(packed), packed)
        )
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(parts) + 1)
    for number, part in enumerate(parts, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, part)
    end = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % (len(parts) + 1, len(data))
    return data + table + end


def test_a_pdf_is_read_by_pages_and_says_how_to_go_on(tools, put, monkeypatch):
    monkeypatch.setattr(reading, "USUAL_BYTES", 400)
    put("spec", document("Intro", "", "x" * 300))
    assert tools.ok("read_file", path="spec").split("\n") == [
        *("[Page 1]", "Intro", "[Page 2]", "(No text. It may be a scan, or a picture.)"),
        "[Pages 1-2 of 3. Continue with offset=3.]",
    ]
    assert tools.ok("read_file", path="spec", offset=3) == f"[Page 3]\n{'x' * 200}… [clipped]"
    assert "has 3 pages" in error_of(tools.call("read_file", path="spec", offset=4))


def test_a_mention_attaches_some_pages(cli, server, project):
    (project / "a.pdf").write_bytes(document("Alpha", "Beta", "Gamma"))
    server.script("Seen.")
    assert "a.pdf (pages 2-2 of 3)" in cli("run", *server.flags("chat"), "see @a.pdf:2").err
    assert "Beta" in str(server.requests) and "Alpha" not in str(server.requests)


def test_an_editor_can_embed_one(project):
    blob = base64.b64encode(document("Alpha")).decode()
    resource = schema.BlobResourceContents(uri=(project / "a.pdf").as_uri(), blob=blob)
    block = schema.EmbeddedResourceContentBlock(type="resource", resource=resource)
    prompt, (note,) = read_prompt([block], project, CancelToken())
    assert prompt.text == "a.pdf" and note.text.endswith("[Page 1]\nAlpha")


def locked():
    writer = PdfWriter(io.BytesIO(document("Secret")))
    writer.encrypt("word", algorithm="AES-128")
    writer.write(output := io.BytesIO())
    return output.getvalue()


@pytest.mark.parametrize(
    ("make", "why"), [(locked, "needs a password"), (lambda: document("Cut")[:90], "damaged")]
)
def test_one_that_cannot_be_read_says_why(tools, put, make, why):
    put("a.pdf", make())
    assert why in error_of(tools.call("read_file", path="a.pdf"))


def test_a_page_without_end_is_given_up(tools, put, monkeypatch):
    monkeypatch.setattr(reading, "MAX_PDF_SECONDS", 1)
    put("a.pdf", document(b"q Q " * 10_000_000 + b"BT /F 9 Tf (End) Tj ET"))
    assert "takes too long" in error_of(tools.call("read_file", path="a.pdf"))
