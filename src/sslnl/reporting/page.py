"""The report: one self-contained HTML page."""

import base64
import itertools
import re
from collections.abc import Collection, Mapping, Sequence

from markupsafe import Markup, escape

from sslnl.encoders.families.registry import family_of
from sslnl.encoders.layer_names import is_codebook
from sslnl.encoders.model_record import ModelRecord
from sslnl.reporting.latex import paragraphs_tex, table_tex
from sslnl.reporting.notes import subset_title, synthetic
from sslnl.reporting.report import Picture, Report, Section
from sslnl.reporting.tables import Table
from sslnl.results.credits import licensed_sources, works_behind
from sslnl.results.records import Results
from sslnl.util.local_paths import without_paths
from sslnl.util.templates import template
from sslnl.util.wording import count

FINDINGS, TABLES = "findings.tex", "tables"
_OPEN_FINDINGS = 4


def report_files(
    results: Results,
    reports: Sequence[Report],
    pictures: Mapping[str, list[Picture]],
    published: Section | None,
    caveats: list[str],
    beside: Collection[str],
) -> tuple[str, dict[str, str]]:
    """The page, and by file the LaTeX of its findings and tables. `pictures` are by study.

    `beside` are the other files in its folder, which become links where the page names them.
    """
    findings = [(report.study, finding) for report in reports for finding in report.findings()]
    latex = {FINDINGS: paragraphs_tex(finding.text for _, finding in findings)} if findings else {}
    firsts = list({(study, finding.subset): finding for study, finding in reversed(findings)}.values())[::-1]
    first = sorted(firsts, key=[finding for _, finding in findings].index)[:_OPEN_FINDINGS]
    names = "|".join(map(re.escape, sorted({*beside, *latex}, key=len, reverse=True)))

    def saved(table: Table, *context: str) -> str:
        titles = list(filter(None, [*context, table.title]))
        stem = re.sub(r"[^a-z0-9]+", "-", " ".join(titles).lower().replace("’", "")).strip("-")[:90] or "table"
        file = next(
            name for n in itertools.count(1) if (name := f"{TABLES}/{stem}{f'-{n}' if n > 1 else ''}.tex") not in latex
        )
        latex[file] = table_tex(table, ". ".join(titles) + ".")
        return file

    def linked(text: str) -> Markup:
        html = str(escape(text))
        return Markup(re.sub(rf"(?<![\w/.-])({names})(?![\w/-])", r'<a href="\1">\1</a>', html) if names else html)

    page = template(
        "sslnl.reporting",
        "report.html.jinja",
        counted=count,
        linked=linked,
        rich=lambda text: Markup(re.sub(r"`(.+?)`", r"<code>\1</code>", str(linked(text)))),
        saved=saved,
        spans=lambda headers: [(header, len(list(same))) for header, same in itertools.groupby(headers)],
        base64=lambda data: base64.b64encode(data).decode(),
    )
    models = [
        [results.names[model.id], _description(model), (model.revision or "")[:12], (model.weights_digest or "")[:12]]
        for model in results.models.values()
    ]
    banners = synthetic(results)
    html = page.render(
        findings=[finding.text for finding in first],
        more_findings=[finding.text for _, finding in findings if finding not in first],
        results=results,
        reports=reports,
        data=", ".join(f"“{subset_title(results, subset)}”" for subset in results.subsets),
        sections={
            f"{report.study}-{number}": (
                section,
                [p for p in pictures.get(report.study, ()) if p.section == section.title],
            )
            for report in reports
            for number, section in enumerate(report.sections(), start=1)
        },
        overviews=[picture for picture in itertools.chain(*pictures.values()) if not picture.section],
        published=published,
        banners=banners,
        notes=[without_paths(note) for note in caveats if note not in banners],
        models=Table(["Model", "Architecture", "Hub revision", "Weights digest"], models, "Models"),
        works=works_behind(results),
        sources=[without_paths(source) for source in licensed_sources(results)],
    )
    return html, latex


def _description(model: ModelRecord) -> str:
    if model.is_floor and model.untrained_seed is None:
        return "13 MFCCs with first and second differences"
    parts, has_decoder = [model.architecture], family_of(model.architecture).takes_a_language
    if n_blocks := sum(bool(re.fullmatch(r"T\d+", layer)) for layer in model.layers):
        parts.append(count(n_blocks, "block"))
    if n_codebooks := sum(map(is_codebook, model.layers)):
        parts.append(count(n_codebooks, "codebook"))
    if model.frame_rates:
        parts.append(
            " and ".join(f"{round(rate, 2):,g}" for rate in dict.fromkeys(model.frame_rates)) + " frames a second"
        )
    if model.encoder:
        parts.append("with its decoder" if has_decoder else "with its CTC head")
    if model.language:
        parts.append(f"{'told the language' if has_decoder else 'with the adapter for'} {model.language}")
    if model.precision != "float32":
        parts.append(f"in {model.precision}")
    if model.parent_name:
        parts.append(f"fine-tuned from {model.parent_name}")
    if model.untrained_seed is not None:
        parts.append(f"random weights (seed {model.untrained_seed})")
    if model.updates is not None:
        parts.append(f"after {count(model.updates, 'update')}")
    return ", ".join(parts)
