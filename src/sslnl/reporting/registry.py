"""The registry of studies, in their order on the page."""

from sslnl.reporting.probe_tables import ProbeReport
from sslnl.reporting.report import Report
from sslnl.reporting.score_report import ScoreReport
from sslnl.reporting.wer_tables import WerReport
from sslnl.results.records import Results

STUDIES: dict[str, type[Report]] = {report.study: report for report in (ScoreReport, ProbeReport, WerReport)}


def reports_of(results: Results) -> list[Report]:
    """One for each study that has scores."""
    reports = (report(results) for report in STUDIES.values())
    return [report for report in reports if report.results.scores]
