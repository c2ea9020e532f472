"""The registry of studies, in their order on the page."""

from sslnl.reporting.report import Report
from sslnl.results.records import Results
from sslnl.studies.abx.report import AbxReport
from sslnl.studies.asr.report import WerReport
from sslnl.studies.erasure.report import ErasureReport
from sslnl.studies.layerwise.report import ScoreReport
from sslnl.studies.probes.report import ProbeReport
from sslnl.studies.properties.report import TargetReport
from sslnl.studies.similarity.report import SimilarityReport
from sslnl.studies.units.report import UnitReport

STUDIES: dict[str, type[Report]] = {
    report.study: report
    for report in (
        ScoreReport,
        AbxReport,
        UnitReport,
        TargetReport,
        ErasureReport,
        SimilarityReport,
        ProbeReport,
        WerReport,
    )
}


def reports_of(results: Results) -> list[Report]:
    """One for each study that has scores."""
    reports = (report(results) for report in STUDIES.values())
    return [report for report in reports if report.results.scores]
