"""Every figure of a study's sections as a chart for a paper, under a name that says what it is."""

from archbook.common.phrases import listed
from archbook.findings.result import Result
from archbook.plot.figure import Figure
from archbook.plot.vega_lite import Spec
from archbook.report.html import paper
from archbook.report.text_table import slug
from archbook.studies.registry import Study


def paper_figures(study: Study, result: Result) -> dict[str, Spec]:
    """Vega-Lite specifications by name. Those of an unfair comparison say so."""
    failed_audits = dict.fromkeys(name for finding in result.findings for name in finding.withheld)
    cautions = [f"Unfair: fails the audit of {listed(failed_audits)}"] if failed_audits else []
    content = [part for section in study.sections(result).values() for part in section.draw()]
    charts: dict[str, Spec] = {}
    for figure in content:
        if not isinstance(figure, Figure):
            continue
        for qualifiers, chart in paper.charts_of(figure, result.dataset.spec.evidence, cautions):
            name = stem = slug(figure.name, *qualifiers) or "figure"
            copies = 1
            while name in charts:
                copies += 1
                name = f"{stem}-{copies}"
            charts[name] = chart
    return charts
