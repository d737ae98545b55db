"""Cuts a recording down to the keys and attributes that the release's manual shows."""

import re

# The pages that describe each command's answer, and the type that the API returns for it.
ANSWERS = {
    "audit": ("operators/audit.md", "AuditReport"),
    "buy": ("operators/purchases.md", "PurchaseReport"),
    "capacity": ("operators/capacity.md", "CapacityReport"),
    "counterexample": ("developers/counterexample.md", "CounterexampleReport"),
    "explain": ("operators/explain.md", "Explanation"),
    "failures": ("operators/capacity.md", "FailureReport"),
    "layouts": ("operators/layouts.md", "LayoutReport"),
    "moves": ("operators/moves.md", "MovesReport"),
    "rebalance": ("operators/rebalancing.md", "RebalanceReport"),
    "regret": ("developers/regret.md developers/fleet.md", "RegretReport"),
    "report": ("operators/report.md", "CloudReport"),
    "simulate": ("reference/format.md", "Result"),
    "solve": ("reference/format.md", "Result"),
    "tune": ("developers/tuning.md", "TuningReport"),
    "verify": ("reference/format.md developers/api.md", "Verdict"),
    "whatif": ("operators/studies.md", "StudyReport"),
}
CAVEAT_KEYS = {"caveats", "bears_on", "in_doubt", "warnings", "not_modelled"}


def code_words(docs, pages):
    """Return the words that these pages set as code."""
    text = "".join((docs / page).read_text() for page in pages.split())
    spans = re.findall(r"`([^`\n]+)`", text)
    return {word for span in spans if not span.startswith("-") for word in re.findall(r"\w+", span)}


def shown(paths, words):
    """Keep the paths whose every step is one of these words."""
    return [p for p in paths if set(re.findall(r"\w[\w ]*", p.partition(":")[0])) <= words]


def as_the_manual_shows(name, recording, docs):
    if name == "report_fields":
        pages = {kind: page for page, kind in ANSWERS.values() if kind in ("Result", "Explanation")}
        for kind, fields in recording.items():
            words = code_words(docs, f"developers/api.md {pages.get(kind, '')}")
            fields["has"] = shown(fields["has"], words)
    elif name.startswith("command_"):
        pages, _ = ANSWERS.get(name.removeprefix("command_"), ("", ""))
        paths = shown(recording["has"], code_words(docs, pages) | CAVEAT_KEYS)
        if name == "command_capacity":
            # The manual describes a flavor's answer, and not the copy of it at the top level.
            paths = [p for p in recording["has"] if p.startswith(".flavors")]
            paths = shown(paths, code_words(docs, pages) | {"flavors"})
        recording["has"] = paths
    return recording
