"""Draws docs/pictures again: follows each page, and photographs the HTML report that it writes.

Run it as `make pictures`. It needs `chromium`.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from planner.cli import app
from tests.paths import ROOT
from tests.walkthroughs.pages import PAGES, steps_of

# For each page: its picture, and the first and last element that the picture shows.
PICTURES = {
    "README": ("report.png", "header", "section:has(dl)"),
    "openstack": ("openstack.png", "header", "section:has(dl)"),
    "proxmox": ("proxmox.png", "header", "section:has(dl)"),
    "scheduler": ("scheduler.png", *['section:has(h2:text("In pairs"))'] * 2),
}
WIDTH, MARGIN = 900, 12  # in pixels
COLOURS = 64  # A small palette keeps each file to some tens of kilobytes.


def follow(page):
    """Run the page's commands up to the first that writes HTML, and return that file."""
    for step in steps_of(page):
        step.save_files()
        code = app(step.arguments, prog_name="planner", standalone_mode=False)
        assert (code or 0) == step.exit_code, step.arguments
        if "--html" in step.arguments:
            return Path(step.arguments[step.arguments.index("--html") + 1]).resolve()
    raise AssertionError(f"{page.name} writes no HTML")


def photograph(tab, html, name, first, last):
    tab.goto(html.as_uri())
    top, bottom = (tab.locator(part).first.bounding_box() for part in (first, last))
    start, end = max(0, top["y"] - MARGIN), bottom["y"] + bottom["height"] + MARGIN
    file = ROOT / "docs" / "pictures" / name
    clip = {"x": 0, "y": start, "width": WIDTH, "height": end - start}
    tab.screenshot(path=file, full_page=True, clip=clip)
    Image.open(file).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(file)


def main():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("The pictures need chromium on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        reports = {}
        for page in PAGES:
            with contextlib.chdir(tempfile.mkdtemp(dir=scratch)):
                reports[page.stem] = follow(page)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            tab = browser.new_page(offline=True, viewport={"width": WIDTH, "height": 900})
            for name, html in reports.items():
                photograph(tab, html, *PICTURES[name])


if __name__ == "__main__":
    main()
