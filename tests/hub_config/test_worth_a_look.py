"""The pages of similar work and of doubtful answers, in a browser. The class is generated."""

import random
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from autograde.grading.borrowing import NEEDS_BUILT_IN
from tests.browser_support import assert_accessible, chromium, look_at, visitors
from tests.hub_support import MARKUP, Hub, make_course
from tests.similar_support import ATTENTION, LONG, WRITTEN, disguised, own_work, store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course, chance = make_course(tmp_path_factory.mktemp("hub") / "course", 0), random.Random(1)
    results = {f"s{n:02}": own_work(chance) for n in range(20)}
    results["s03"].responses[WRITTEN] += f" It is {MARKUP}"
    results["twin"] = replace(disguised(results["s03"], chance), responses=results["s03"].responses)
    for name in ("s01", "s02"):
        doubted = replace(results[name].exercises[LONG], score=4, doubt=NEEDS_BUILT_IN)
        results[name].exercises[LONG] = doubted
    store(course, results)
    with Hub(course) as hub:
        yield hub


@pytest.fixture(scope="module")
def page(hub):
    with chromium() as browser, visitors(browser, hub) as log_in:
        yield log_in("instructor")


def test_a_pair_is_shown_side_by_side_as_text(hub, page):
    page.goto(f"{hub.service}/class/{ATTENTION}")
    page.get_by_role("link", name="Similar work").click()
    first = page.get_by_role("region", name="Pair 1", exact=True)
    expect(first.get_by_role("heading")).to_contain_text("s03")
    expect(first.get_by_role("heading")).to_contain_text("twin")
    for summary in first.locator("summary").all():
        summary.click()
    expect(first.locator("mark", has_text=MARKUP)).to_have_count(2)
    assert page.evaluate("window.injected") is None
    assert_accessible(page)
    look_at(page, "similar")


def test_a_doubt_is_settled_either_way(hub, page):
    page.goto(f"{hub.service}/class")
    page.get_by_role("link", name="May use a built-in: 2").click()
    assert_accessible(page)
    look_at(page, "doubts")
    page.get_by_role("button", name="Keep the points for s01").click()
    expect(page.get_by_role("status")).to_contain_text("s01 has 6")
    page.get_by_role("button", name="Give 0 points for s02").dblclick()
    expect(page.get_by_role("status")).to_contain_text("s02 has 0")
    expect(page.locator("#doubts")).to_have_count(0)
