"""A report as one HTML file that needs no script and no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from longrule.reports import colours, literal
from longrule.reports.blocks import Chart, Part, Report
from longrule.reports.figure_formats import inline_svg


def _svg(chart: Chart, part: Part) -> Markup:
    # matplotlib escapes the text that it writes.
    return Markup(inline_svg(chart, part.prefix + chart.name, simulated=part.simulated))


def _shown(value: object) -> object:
    return literal.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("longrule.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(svg=_svg, colours=colours)
    return environment.get_template("page.html").render(report=report)
