import re
import threading
from pathlib import Path

from PIL import Image

from support.harness import REJECT, error_of
from support.servers.site import page
from support.waiting import until

FORM = """<title>Join</title><form method=post action=/join>
<label>Name <input name=name value=old></label> <input name=word type=password value=hush>
<select name=plan><option value=f>Free<option value=p>Paid</select><button>Send</button></form>"""


def test_a_form_is_filled_in_and_submitted(agent, site):
    site.serve("<title>Thanks</title>Welcome aboard", "/join")
    assert "Title: Join" in agent.do("navigate", url=site.serve(FORM))
    agent.do("type", selector="[name=name]", text="Zoë")
    agent.do("type", selector="[name=name]", text=" & co", clear=False)
    agent.do("type", selector="[name=word]", text="")
    assert "Selected p" in agent.do("select", selector="select", value="Paid")
    assert "Title: Thanks" in agent.do("click", selector="text=Send")
    assert "Welcome aboard" in agent.do("get_text")
    assert site.requests[-1].body == b"name=Zo%C3%AB+%26+co&word=&plan=p"
    assert site.requests[-1].headers["User-Agent"] == "Tester/1"


def test_a_snapshot_names_elements_for_later_actions(agent, site):
    site.serve("<title>Thanks</title>", "/join")
    agent.do("navigate", url=site.serve(FORM))
    field = re.search(r'textbox "Name" \[ref=(\w+)', agent.do("snapshot"))[1]
    assert "Thanks" in agent.do("type", selector=f"aria-ref={field}", text="A", enter=True)


def test_elements_are_listed_up_to_a_limit_and_without_passwords(agent, site):
    agent.do("navigate", url=site.serve(FORM + "<p>Row</p>" * 25))
    assert "20 of 25 matches\n0. <p> Row" in agent.do("get_elements", selector="p")
    assert "2 of 25" in agent.do("get_elements", selector="p", limit=2)
    fields = agent.do("get_elements", selector="input")
    assert '<input name="name" value="old">' in fields and "hush" not in fields
    assert "resolved to 25 elements" in error_of(agent.attempt("click", selector="p"))


def test_text_comes_4000_characters_at_a_time(agent, site):
    agent.do("navigate", url=site.serve(f"<h1>Top</h1><p>{'x' * 4000}tail"))
    first = agent.do("get_text", selector="p")
    assert "x" * 4000 in first and "tail" not in first and first.endswith("offset=4000.")
    assert "\ntail\n" in agent.do("get_text", selector="p", offset=4000)


def test_hovering_scrolling_and_waiting(agent, site):
    source = """<style>p{display:none} h1:hover+p{display:block}</style><h1>Menu</h1><p>Item</p>
    <div style="height:3000px;width:3000px"></div>
    <b onclick="setTimeout(() => this.outerHTML = '<i>Late</i>', 200)">End</b>"""
    agent.do("navigate", url=site.serve(source))
    agent.do("wait_for", selector="p", state="attached")
    agent.do("wait_for", selector="p", state="hidden")
    assert "Timeout 100ms" in error_of(agent.attempt("wait_for", selector="p", timeout=0.1))
    agent.do("hover", selector="h1")
    agent.do("wait_for", selector="p")
    assert "x=70, y=0" in agent.do("scroll", direction="right", amount=70)
    assert "x=70, y=500" in agent.do("scroll")
    agent.do("scroll", selector="b")
    assert "\ntrue\n" in agent.do("evaluate", expression="scrollY > 2000")
    agent.do("click", selector="b")
    agent.do("wait_for", selector="b", state="detached")
    agent.do("wait_for", text="Late")
    agent.do("evaluate", expression="window.began = Date.now()")
    agent.do("wait", seconds=0.3)
    assert "\ntrue\n" in agent.do("evaluate", expression="Date.now() - began >= 300")


def test_evaluate_returns_json_or_the_error(agent, site):
    agent.do("navigate", url=site.serve("<p>"))
    assert '{"a": [1, "é"]}' in agent.do("evaluate", expression="Promise.resolve({a: [1, 'é']})")
    assert "nope is not defined" in error_of(agent.attempt("evaluate", expression="nope"))


def test_screenshots_go_to_the_model_and_to_scratch_or_through_a_review(agent_with, site, project):
    agent = agent_with(allow=["browser(127.0.0.1)"])
    source = (
        "<body style='margin:0;height:900px'><div style='width:50px;height:20px;background:red'>"
    )
    agent.do("navigate", url=site.serve(source))
    for given, size in (({}, (640, 480)), ({"full_page": True}, (640, 900))):
        finished = agent.attempt("screenshot", **given)
        saved = Path(re.match(r"Saved (.*): PNG", finished.text)[1])
        assert Image.open(saved).size == size and not saved.is_relative_to(project)
        assert finished.images[0].media_type == "image/png"
    agent.answers = [REJECT]
    assert agent.attempt("screenshot", path="a.png").is_error and not list(project.iterdir())
    agent.do("screenshot", selector="div", path="shots/a.png")
    assert Image.open(project / "shots/a.png").convert("RGB").getcolors() == [(1000, (255, 0, 0))]
    assert [asked.title for asked in agent.asked] == ["Create a.png", "Create shots/a.png"]


def test_the_console_has_errors_and_failed_requests_once(agent, site):
    source = "<img src=/lost.png><script>console.log('chat'); console.error('bad'); oops()</script>"
    assert "HTTP 500" in agent.do("navigate", url=site.serve(page(source, status=500)))
    said = agent.do("console")
    for line in ("error: bad", "uncaught: oops is not defined", f"404: GET {site.url}/lost.png"):
        assert line in said
    assert "chat" not in said and "No errors" in agent.do("console")


def test_a_dialog_is_dismissed_unless_confirmed_and_a_new_tab_is_followed(agent, site):
    site.serve("Second tab", "/tab")
    source = """<button onclick="document.title = confirm('Sure?')">Go</button>
    <a href=/tab target=_blank>Open</a>"""
    agent.do("navigate", url=site.serve(source))
    dismissed = agent.do("click", selector="button")
    assert "Title: false" in dismissed and "Sure?" in dismissed
    assert "Title: true" in agent.do("click", selector="button", confirm=True)
    agent.do("click", selector="a")
    until(lambda: "Second tab" in agent.do("get_text"))


def test_an_interrupted_action_leaves_the_page_usable(agent, site):
    asked = threading.Event()
    site.serve(lambda _: (asked.set(), agent.cancel.cancel()), "/now")
    agent.do("navigate", url=site.serve("Still here"))
    forever = "new Promise(() => fetch('/now').catch(() => {}))"
    assert "interrupted" in error_of(agent.attempt("evaluate", expression=forever))
    site.pages.clear()
    assert asked.is_set() and "Still here" in agent.do("get_text")


def test_a_page_that_is_stuck_is_replaced(agent, site):
    agent.do("navigate", url=site.serve("Fresh"))
    assert "stuck" in error_of(agent.attempt("evaluate", expression="for (;;);", timeout=0.1))
    agent.do("navigate", url=site.url)
    assert "Fresh" in agent.do("get_text")


def test_bad_arguments_say_what_is_wanted(agent):
    for action, given, cause in (
        ("type", {"selector": "a"}, "type needs text"),
        ("wait_for", {}, "selector or text"),
        ("wait", {"seconds": 1e9}, "from 0 to 600"),
        ("get_text", {"url": "http://a.test"}, "Use navigate"),
        ("navigate", {"url": "javascript:alert(1)"}, "http://"),
        ("navigate", {"url": "view-source:file:///a"}, "http://"),
        ("screenshot", {"path": "main.py"}, ".png"),
    ):
        assert cause in error_of(agent.attempt(action, **given))


def test_a_snapshot_shows_no_password_and_waits_for_no_lazy_frame(agent, site):
    site.serve("""<input type=password placeholder=Word value='#hush: "é"'>""", "/inner")
    unloaded = "<div style='height:30000px'></div><iframe loading=lazy src=/late></iframe>"
    named = "<input type=password aria-label='Again: #2' value=hush><input type=password>"
    agent.do("navigate", url=site.serve(f"{FORM}{named}<iframe src=/inner></iframe>{unloaded}"))
    tree = agent.do("snapshot", timeout=600)
    assert ": old" in tree and "hush" not in tree and tree.count("[password]") == 3


def test_a_choice_that_leads_to_another_page_says_so(agent, site):
    site.serve("<title>Second</title>", "/next")
    source = """<select onchange="location = '/next'"><option>A<option>B</select>"""
    agent.do("navigate", url=site.serve(source))
    assert "Title: Second" in agent.do("select", selector="select", value="B")


def test_a_confirmed_prompt_keeps_its_default(agent, site):
    agent.do("navigate", url=site.serve("""<b onclick="document.title = prompt('?', 'Ada')">Go"""))
    assert "Title: Ada" in agent.do("click", selector="b", confirm=True)


def test_a_refused_download_is_told_of_by_the_step_that_met_it(agent, site):
    url = site.serve(page(b"PK", "application/zip"), "/a.zip")
    assert "download was refused" in error_of(agent.attempt("navigate", url=url))
    assert "download" not in agent.do("navigate", url=site.serve("Next"))


def test_what_a_snapshot_names_can_be_read_even_in_a_frame(agent, site):
    site.serve("<h1>Inside</h1>", "/inner")
    agent.do("navigate", url=site.serve("<ul><li>A<li>B</ul><iframe src=/inner></iframe>"))
    listed, heading = re.findall(r"(?:list|heading) .*ref=(\w+)", agent.do("snapshot"))
    assert "\nA\nB\n" in agent.do("get_text", selector=f"aria-ref={listed}")
    assert "2 of 2 matches" in agent.do("get_elements", selector=f"aria-ref={listed} >> li")
    assert "<h1> Inside" in agent.do("get_elements", selector=f"aria-ref={heading}")
