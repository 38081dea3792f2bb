"""Turns views into HTML, for the page and for the file alike."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from benchtrail.analysis.series import series_id
from benchtrail.exports import FORMATS
from benchtrail.gate.findings import VERDICTS
from benchtrail.gate.wording import figure
from benchtrail.model.metrics import Metric, describe
from benchtrail.model.workloads import workload_title
from benchtrail.web import charts
from benchtrail.web.catalog import SHORT_UNITS, headlines, varying
from benchtrail.web.history import SORTS, last_change
from benchtrail.web.view import View

# Both are inlined: the file needs that, and the page then has no route that is not a view.
_STYLE, _SCRIPT = ((Path(__file__).parent / "static" / name).read_text("utf-8") for name in ("page.css", "page.js"))


def _allowing(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


# Even if text from a log became markup, it could run nothing and load nothing.
POLICY = (
    f"default-src 'none'; style-src {_allowing(_STYLE)}; script-src {_allowing(_SCRIPT)}; img-src data:;"
    " connect-src 'self'; form-action 'self'; base-uri 'none'"
)


class Site(Protocol):
    """What differs between the page and the file."""

    live: bool
    may_write: bool

    def url(self, view: str, **parameters: object) -> str | None:
        """Return the address of a view, or None if it is not there."""

    def here(self, **changes: object) -> str | None:
        """Return this view's address with other parameters."""


def _metric(name: str) -> Metric:
    return describe(name) or Metric("", "kept under its producer's own label, and never judged")


def _help(name: str) -> str:
    unit, meaning, better = _metric(name)
    return f"{name}: {meaning}" + f", in {unit}" * bool(unit) + f"; {better} is better" * bool(better)


def _figure(value: float | None) -> str:
    return "\u2013" if value is None else figure(value) if not value or 1e-6 < abs(value) < 1e15 else f"{value:.4g}"


def _percent(size: float | None) -> str:
    return "from zero" if size is None else f"{size:+,.1%}".replace("-", "\u2212")


def _when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


class Renderer:
    def __init__(self, scrub: Callable[[str], str] | None = None) -> None:
        """`scrub` sees every text that a template prints."""

        def finalize(value: object) -> object:
            return scrub(value) if scrub and type(value) is str else value

        self._templates = Environment(
            loader=PackageLoader("benchtrail.web"),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=finalize if scrub else None,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= {
            "figure": _figure,
            "percent": _percent,
            "when": _when,
            "count": "{:,}".format,
            "help": _help,
            "unit": lambda name: _metric(name).unit,
            "short_unit": lambda name: SHORT_UNITS.get(name) or _metric(name).unit,
            "meaning": lambda name: _metric(name).meaning,
            "series_id": lambda thing: series_id(thing.benchmark, thing.dimensions),
            "headlines": headlines,
            "varying": varying,
            "last_change": last_change,
            "sparkline": charts.sparkline,
            "workload": workload_title,
        }
        self._templates.globals |= {"VERDICTS": VERDICTS, "SORTS": SORTS, "FORMATS": FORMATS, "CHART": charts}

    def document(self, site: Site, views: Iterable[tuple[str, View]], **facts: Any) -> str:
        """Render views, each under its anchor. `facts` are those of document.html, and reach the views too."""
        shared = {"site": site, "index": None, "notice": None, "updating": False, "scope": None} | facts
        sections = [
            (anchor, view, Markup(self._templates.get_template(f"{view.template}.html").render(shared | view.facts)))
            for anchor, view in views
        ]
        assets = {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "policy": Markup(POLICY)}
        return self._templates.get_template("document.html").render(shared | assets, sections=sections)
