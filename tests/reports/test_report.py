import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from reasoner import Reasoner, mixed
from simulated import Simulated, in_turn

import uarcs
from uarcs import Problem

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> $x^{$"


@pytest.fixture
def visit():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        trouble = []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request)
        )
        yield lambda folder: page.goto((folder / "report.html").as_uri()) and page
        assert not trouble


def test_every_section_is_drawn_and_a_question_opens_its_tree(visit, profile, tmp_path):
    strategies = ["vote:n=1", "vote:n=4", "auto:n=4", "beam:n=4,m=2", "revise:length=2"]
    uarcs.evaluate(
        mixed(900, 20),
        Reasoner(),
        strategies=strategies,
        depth=4,
        profile=profile,
        prices=(1, 2),
        out=tmp_path,
    )
    page = visit(tmp_path)
    assert page.locator("h2").count() == 9
    assert page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth > 0)") == [True] * 7
    page.fill("#filter", "are 907 and")
    page.locator("#questions button").nth(3).click()
    expect(page.locator("#summary")).to_contain_text("beam:n=4,m=2")
    expect(page.locator("#steps .chosen").last).to_contain_text("The answer is")
    assert page.locator("#steps .opens").count() >= 3


def test_text_from_questions_and_models_stays_text(visit, tmp_path):
    async def strategy(context):
        await context.sample(1)

    strategy.__name__ = MARKUP
    problems = [Problem("0", f"What is {MARKUP}?", MARKUP, "text")]
    uarcs.evaluate(problems, Simulated(in_turn(MARKUP)), strategies=[strategy], out=tmp_path)
    page = visit(tmp_path)
    page.locator("#questions button").click()
    for place in ("#asked", "#key", "#steps", ".figures >> nth=0"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    assert page.title() != "ran"
