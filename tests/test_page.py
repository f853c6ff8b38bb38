"""The server's page, in headless Chromium against `wsabie serve`."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from wsabie_text import Wsabie

pytest.importorskip("fastapi", reason='needs the extra "serve"')
pytest.importorskip("uvicorn", reason='needs the extra "serve"')
playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = playwright.expect
expect.set_options(timeout=20_000)  # milliseconds; a busy machine is no failure

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH"),
]

TOKEN = "open-sesame"
COFFEE = "Why is my espresso bitter?"
BREAD = "How long should sourdough bread rise?"
MARKUP_URI = "<i>a&b=c</i>#?"
MARKUP_NAME = '<img src="x" onerror="document.title=1"><b>bold</b>'
LONG_NAME = "unbroken" * 20
ODD_DOCUMENTS = [
    ("kettle steam whistle", [MARKUP_URI]),
    ("garden spade soil", ["long"]),
    ("kettle steam whistle soil", ["long"]),  # so that "soil" lowers the first label
    ("לחם קמח תנור", ["bread"]),
] * 10


@contextmanager
def serving(*models, token=None):
    command = [sys.executable, "-m", "wsabie_text", "serve", *models, "--port", "0"]
    environment = {name: value for name, value in os.environ.items() if name != "WSABIE_TOKEN"}
    environment |= {"WSABIE_TOKEN": token} if token else {}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as server:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", said)):
                line = server.stdout.readline()
                assert line, f"the server did not start:\n{said}"
                said += line
            yield address.group() + "/"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def model(recipes):
    return Wsabie(recipes, language="english", workers=1)


@pytest.fixture(scope="module")
def files(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    names = {MARKUP_URI: MARKUP_NAME, "long": LONG_NAME, "bread": "מאפים"}
    model.save(folder / "recipes.wsabie")
    Wsabie(ODD_DOCUMENTS, label_texts=names, workers=1).save(folder / "odd.wsabie")
    return folder / "recipes.wsabie", folder / "odd.wsabie"


@pytest.fixture(scope="module")
def url(files):
    with serving(*files) as address:
        yield address


@pytest.fixture(scope="module")
def shared_tab():
    """A new tab is a new process, which takes longer than most of these tests."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        browser.close()


@pytest.fixture
def errors():
    """What the browser complained of. A test takes out the complaints that it provoked."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def tab(shared_tab, errors):
    tab, hosts = shared_tab, set()
    listeners = {
        "request": lambda request: hosts.add(urlsplit(request.url).netloc),
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(str(error)),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1100, "height": 800})
    yield tab
    tab.unroute_all()
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert hosts == {urlsplit(tab.url).netloc}


@pytest.fixture
def page(tab, url):
    tab.goto(url)
    expect(tab.get_by_label("Text", exact=True)).to_be_focused()
    return tab


def forgive(errors, cause):
    errors[:] = [error for error in errors if cause not in error]


def suggest(page, text, best):
    """Enters a text, and returns the button of its best tag."""
    page.fill("#text", text)
    button = page.locator("#tags:not([aria-busy]) button").first
    expect(button).to_contain_text(best)
    return button


def tab_to(page, selector, key="Tab"):
    for _ in range(60):
        page.keyboard.press(key)
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"{key} does not reach {selector}")


def clipboard(page):
    expect(page.locator("#copied")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()").split("\n")


def test_the_keyboard_alone_does_everything(page, model):
    keys = page.keyboard
    ranked = model.predict(COFFEE, topn=100, threshold=0)
    (best, probability), passing = ranked[0], [tag for tag, p in ranked if p >= model.threshold]

    keys.insert_text(COFFEE)
    expect(page.locator("#tags button").first).to_have_text(f"{best} {probability:.0%}")
    expect(page.locator("#level")).to_have_text(f"{model.threshold:.0%}")
    expect(page.locator("#tags :checked")).to_have_count(len(passing))

    tab_to(page, "#threshold")
    keys.press("Home")
    expect(page.locator("#tags :checked")).to_have_count(len(ranked))
    keys.press("End")
    expect(page.locator("#status")).to_contain_text("No tag reaches the threshold")
    tab_to(page, "#reset", "Shift+Tab")
    keys.press("Enter")
    expect(page.locator("#threshold")).to_be_focused()
    expect(page.locator("#tags :checked")).to_have_count(len(passing))

    tab_to(page, "#tags input")
    keys.press("Space")
    expect(page.get_by_label(f"Use {best}")).not_to_be_checked()
    expect(page.get_by_label(f"Use {best}")).to_be_focused()
    keys.press("Tab")
    keys.press("Enter")
    expect(page.locator("#marked .raises", has_text="espresso")).to_be_visible()

    neighbours = [label for label, _ in model.most_similar(best, topn=10)]
    expect(page.locator("#similar button")).to_have_text(neighbours)
    tab_to(page, "#similar li:last-child button")
    keys.press("Enter")
    expect(page.locator("#heading")).to_have_text(f"Why “{neighbours[-1]}”?")
    expect(page.locator("#heading")).to_be_focused()
    tab_to(page, "#keep")
    keys.press("Space")
    tab_to(page, "#back", "Shift+Tab")
    keys.press("Enter")
    expect(page.locator("#heading")).to_have_text(f"Why “{best}”?")

    tab_to(page, "#copy", "Shift+Tab")
    keys.press("Enter")
    assert clipboard(page) == [*passing[1:], neighbours[-1]]


def test_markup_stays_text_and_emoji_do_not_shift_the_marks(page):
    text = "👩‍🍳🍵 <script>document.title=1</script>\n<b>𝒳</b> &amp; 🫖 kettle, soil  whistle"
    page.select_option("#model", index=1)
    page.fill("#text", text)
    page.locator("#tags button", has_text=MARKUP_NAME).click()

    expect(page.locator("#marked")).to_be_visible()
    assert page.locator("#marked").text_content() == text
    lines = "marks => marks.map(m => [m.textContent, getComputedStyle(m).textDecorationStyle])"
    marks = page.locator("#marked mark").evaluate_all(lines)
    assert marks[-3:] == [["kettle", "solid"], ["soil", "wavy"], ["whistle", "solid"]]
    expect(page.locator("#heading")).to_contain_text(MARKUP_NAME)
    expect(page.locator("#network")).to_be_hidden()

    page.locator("#similar button", has_text=LONG_NAME).click()
    expect(page.locator("#back")).to_contain_text(MARKUP_NAME)
    expect(page.locator("#similar")).to_contain_text(MARKUP_NAME)
    assert page.locator("main :is(img, i, script, b:not(#level))").count() == 0
    assert page.title() == "Suggest tags"

    page.get_by_label(f"Use {MARKUP_NAME}").check()
    page.uncheck("#keep")
    page.click("#copy")
    assert clipboard(page) == [MARKUP_NAME]
    page.evaluate("delete Navigator.prototype.clipboard")  # as over HTTP from another machine
    page.click("#copy-uris")
    page.focus("#text")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.press("ControlOrMeta+V")
    expect(page.locator("#text")).to_have_value(MARKUP_URI)


def test_a_phone_needs_no_sideways_scrolling_even_right_to_left(page):
    page.set_viewport_size({"width": 320, "height": 568})
    page.select_option("#model", index=1)
    suggest(page, "לחם קמח תנור " + "x" * 200, "מאפים").click()

    expect(page.locator("#heading")).to_be_in_viewport()
    expect(page.locator("#marked")).to_have_css("direction", "rtl")
    expect(page.locator("#text")).to_have_css("direction", "rtl")
    page.locator("#similar button", has_text=LONG_NAME).click()
    page.locator("#similar button", has_text=MARKUP_NAME).click()
    expect(page.locator("#similar")).to_contain_text(LONG_NAME)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_late_reply_does_not_replace_a_newer_one(page):
    # Holds back the first reply, which is past aborting, until `release` is called.
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (...request) => {
            window.fetch = real;
            const body = await (await real(...request)).json();
            document.title = "held";
            await new Promise(resolve => window.release = resolve);
            return {ok: true, json: () => body};
        };
    }""")
    page.fill("#text", COFFEE)
    expect(page).to_have_title("held")
    expect(page.locator("#status")).to_have_text("Finding tags…")
    newer = suggest(page, BREAD, "bread").text_content()

    page.evaluate("release(), new Promise(resolve => setTimeout(resolve))")

    assert page.locator("#tags button").first.text_content() == newer


def test_ticks_do_not_pass_to_the_next_text(page):
    suggest(page, COFFEE, "coffee")
    page.get_by_label("Use coffee").uncheck()
    suggest(page, "A bitter espresso", "coffee")
    expect(page.get_by_label("Use coffee")).to_be_checked()

    page.fill("#text", "zzzz")
    expect(page.locator("#status")).to_contain_text("knows no word")
    page.fill("#text", "")
    expect(page.locator("#status")).to_contain_text("Suggestions appear here")
    expect(page.locator("#copy")).to_be_hidden()


def test_a_failure_is_shown_and_can_be_retried(page, errors):
    suggest(page, BREAD, "bread")
    problem = {"title": "Too large", "status": 413, "detail": "<b>too long</b>"}
    page.route("**/suggest", lambda route: route.fulfill(status=413, json=problem), times=1)
    page.fill("#text", COFFEE)
    expect(page.get_by_role("alert")).to_have_text("<b>too long</b>")
    expect(page.locator("#tags li")).to_have_count(0)

    page.get_by_text("Try again").click()

    expect(page.locator("#tags button").first).to_contain_text("coffee")
    expect(page.locator("#failure")).to_be_hidden()
    forgive(errors, "413")


def test_it_works_behind_a_prefix_and_mentions_a_network(tab, url):
    paths = []

    def proxy(route):
        paths.append(path := urlsplit(route.request.url).path)
        reply = route.fetch(url=re.sub("/tagger/?", "/", route.request.url))
        neural = {"json": reply.json() | {"network": -0.25}} if "explain" in path else {}
        route.fulfill(response=reply, **neural)

    tab.route("**/*", proxy)
    tab.goto(url + "tagger")
    suggest(tab, COFFEE, "coffee").click()

    expect(tab.locator("#network")).to_contain_text("neural network adds −0.25")
    expect(tab.locator("#similar button").first).to_be_visible()
    assert all(path.startswith("/tagger") for path in paths)


def test_the_token_is_asked_for_and_kept_for_the_tab_only(tab, files, errors):
    with serving(files[0], token=TOKEN) as url:
        assert tab.goto(url).status == 401
        expect(tab.get_by_label("Bearer token")).to_be_focused()
        tab.keyboard.type("wrong ключ\n")
        expect(tab.locator("#token-error")).to_contain_text("did not accept")
        tab.keyboard.type(TOKEN + "\n")
        expect(tab.locator("#text")).to_be_focused()

        tab.reload()
        suggest(tab, COFFEE, "coffee")
        expect(tab.locator("#model")).to_be_hidden()
        assert tab.url == url
        assert tab.evaluate("Object.values(sessionStorage)") == [TOKEN]
        assert tab.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    forgive(errors, "401")
