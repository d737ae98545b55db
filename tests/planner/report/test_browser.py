"""The pages in headless Chromium, offline."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import planner
from planner.report.blocks import Curve, LineChart
from planner.report.charts import svg
from tests.planner.commands.report.clouds import two_pools

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH to open the HTML pages")

HALF = '"><img src=x onerror=alert(1)>'
HOSTILE = {
    "name": "</title><script>alert(2)</script>",
    "notes": ["<script>alert(3)</script>"],
    "hosts": [
        {"name": name, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}} for name in ("<script>", "b")
    ],
    "flavors": [{"name": HALF, "vcpus": 4, "ram": 4096}, {"name": "all", "vcpus": 8, "ram": 8192}],
    "requests": [{"name": "web", "flavor": HALF, "count": 2}, {"name": "<img>", "flavor": "all"}],
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and fails if it asks for anything else, runs a script or logs an error."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    page, file, heard = context.new_page(), tmp_path / "page.html", []
    page.on("request", lambda request: heard.append(request.url))
    page.on("console", lambda message: heard.append(message.text))

    def opened(text):
        file.write_text(text, encoding="utf-8")
        page.goto(file.as_uri())
        assert heard == [file.as_uri()]
        assert page.locator("script, img").count() == 0
        return page

    yield opened
    context.close()


def test_a_regret_page_opens_on_the_finding_and_names_stay_text(opened):
    page = opened(planner.render(planner.regret(HOSTILE, ["worst-fit", "first-fit"]), "html"))
    assert page.inner_text("h1").startswith("worst-fit admits 2 of 3 requests, 1 fewer")
    assert HOSTILE["name"] in page.title()
    assert page.locator("svg").first.is_visible()
    policy, optimum = page.locator("details[open] .side").all()
    assert policy.locator("h5").all_inner_texts() == ["<script>, b"]
    assert f"1 x {HALF}" in policy.inner_text()
    assert "4 / 8" in policy.inner_text()
    assert optimum.get_by_text("8 / 8", exact=True).count() == 2
    assert policy.bounding_box()["y"] == optimum.bounding_box()["y"]


def test_a_packing_page_states_its_proof(opened):
    page = opened(planner.render(planner.solve(HOSTILE), "html", instance=HOSTILE))
    assert page.inner_text("h1").startswith("This packing is proven optimal. It admits 3 of 3")
    assert "<script>" in page.locator("h5").all_inner_texts()


def test_a_thousand_hosts_take_a_few_screens_and_open_on_demand(opened):
    cloud = planner.load(planner.generate(1000, load=0.5, running=0.3))
    page = opened(planner.render(planner.simulate(cloud, "first-fit"), "html", instance=cloud))
    assert page.locator(".heat i").count() == 1000
    assert page.evaluate("document.body.scrollHeight") < 4 * 900
    assert not page.locator(".card").first.is_visible()
    page.locator(".side summary").first.click()
    assert "cell 1" in page.locator(".card").first.inner_text()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_chart_labels_stay_text(opened):
    labels = ["<script>", r"$\nonsense$", "_hidden", "東京"]
    curves = [Curve(label, [0, 1], [1, 2], ([0, 1], [2, 3])) for label in labels]
    page = opened('<meta charset="utf-8">' + svg(LineChart(curves, '"><img>', "y")))
    assert set(labels) <= set(page.locator("svg text").all_text_contents())


def test_a_cloud_report_opens_on_the_saving_and_fits_a_phone_and_paper(opened):
    cloud = two_pools() | {"cost_unit": "<img> a year"}
    page = opened(planner.render(planner.cloud_report(cloud, growth=10, time_limit=60), "html"))
    assert page.inner_text("h1").startswith("1 host can be switched off with 2 live moves")
    assert "saves 100 <img> a year" in page.inner_text("h1")
    curve, capacity = page.locator("svg").all()
    assert "<img> a year saved" in curve.text_content()
    assert {"gpu: GPUs", "75%"} <= set(capacity.locator("text").all_text_contents())
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    boxes = [part.bounding_box() for part in page.locator("svg, table:visible").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= 688
    assert (
        page.evaluate("getComputedStyle(document.querySelector('h1')).color") == "rgb(29, 39, 51)"
    )
    assert page.pdf(format="A4").count(b"/Type /Page\n") in (2, 3)
