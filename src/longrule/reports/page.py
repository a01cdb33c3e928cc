"""A report as one HTML file that needs no network. Its policy lets only our own script run."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from longrule.reports import colours, literal, packing
from longrule.reports.blocks import Chart, Part, Report, Table, Viewer
from longrule.reports.figure_formats import inline_svg
from longrule.reports.table_formats import TABLE_FORMATS


def _svg(chart: Chart, part: Part) -> Markup:
    # matplotlib escapes the text that it writes.
    return Markup(inline_svg(chart, part.prefix + chart.name, simulated=part.simulated))


def _shown(value: object) -> object:
    return literal.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _data(report: Report, room: int) -> Markup:
    viewers = {
        part.prefix + block.name: block
        for part in report.parts
        for section in part.sections
        for block in section.blocks
        if isinstance(block, Viewer)
    }
    tables = {
        part.prefix + block.name: {suffix: write(block, part) for suffix, write in TABLE_FORMATS.items()}
        for part in report.parts
        for block in part.exhibits
        if isinstance(block, Table)
    }
    return Markup(packing.as_json({"tables": tables, **packing.pack(viewers, room)}))


def render(report: Report, room: int = packing.ROOM) -> str:
    environment = Environment(
        loader=PackageLoader("longrule.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(svg=_svg, colours=colours)
    folder = files("longrule.reports") / "templates"
    script = "".join((folder / name).read_text(encoding="utf-8") for name in ("viewer.js", "tables.js"))
    return environment.get_template("page.html").render(
        report=report,
        data=_data(report, room),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
