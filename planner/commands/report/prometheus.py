"""A report as gauges, for the textfile collector of Prometheus's node exporter."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from instances.formats.files import encodable
from planner.commands.report.figures import KINDS, figures
from planner.commands.report.report import CloudReport
from planner.commands.report.saved import saved

PARTS = "audit", "capacity", "failures", "moves", "growth", "reclaim", "spare"
_MEASURED_PARTS = "ratios", "rightsizing"


def prometheus_text(report: CloudReport) -> str:
    """A figure that is not known has no sample, so that no alert takes it for 0."""
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()

    def sample(name: str, description: str, value: float, **own: str) -> None:
        labels = {key: encodable(text) for key, text in {"cloud": report.name, **own}.items()}
        if name not in gauges:
            gauges[name] = Gauge(f"planner_{name}", description, labels, registry=registry)
        gauges[name].labels(**labels).set(value)

    for (figure, pool, subject), value in figures(saved(report)).items():
        kind = KINDS[figure]
        labels = {"pool": pool or "", kind.subject: subject or ""}
        labels["unit"] = (report.cost_unit or "") * figure.endswith("cost")
        if value is not None:
            name = f"{'pool' if pool else 'cloud'}_{figure}"
            sample(name, kind.help, value, **{key: text for key, text in labels.items() if text})
    for part in PARTS + _MEASURED_PARTS * bool(report.load):
        late = part in report.unfinished
        sample("report_unfinished", "1 if this part ran out of time.", late, part=part)
    sample("report_in_doubt", "1 if a missing fact bears on the figures.", bool(report.doubt))
    sample(
        "report_timestamp_seconds", "When the report was made, in Unix seconds.", int(report.time)
    )
    return generate_latest(registry).decode()
