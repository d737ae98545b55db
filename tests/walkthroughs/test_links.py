"""Every link and picture in the Markdown files leads to a file, and every anchor to a heading."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

from tests.paths import ROOT

FOLDERS = ("docs", "instances", "planner", "solvers", "tests")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    """The anchors that GitHub gives to the headings. It numbers those that repeat."""
    titles = re.findall(r"^#+ +(.*)", prose(page), re.M)
    plain = (re.sub(r"\]\([^)]*\)", "", title).strip().lower() for title in titles)
    counts = Counter(re.sub(r"[^\w\- ]", "", title).replace(" ", "-") for title in plain)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def broken_links(page):
    text = re.sub(r"\$\$.*?\$\$|`[^`\n]*`", "", prose(page), flags=re.S)
    for link in re.findall(r"\]\(([^)\s]+)", text) + re.findall(r"^\[.+\]: +(\S+)", text, re.M):
        parts = urlsplit(link)
        if not parts.scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
                yield link


def test_no_link_is_broken():
    pages = [*ROOT.glob("*.md"), *(p for name in FOLDERS for p in (ROOT / name).rglob("*.md"))]
    assert ROOT / "docs" / "README.md" in pages
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `x.y` key\n[a](#the-xy-key) [`b`](a.md#gone) ![c](gone.png)\n")
    assert list(broken_links(page)) == ["a.md#gone", "gone.png"]
