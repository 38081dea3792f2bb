"""Turns views into HTML, for the page and for the file alike."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from benchtrail.exports import FORMATS
from benchtrail.gate import decisions
from benchtrail.gate.findings import VERDICTS
from benchtrail.model.metrics import Metric, describe, headlines
from benchtrail.model.record import TUNING_MERGE
from benchtrail.model.series import series_id
from benchtrail.model.text import figure, percent
from benchtrail.model.workloads import workload_title
from benchtrail.web import charts
from benchtrail.web.names import labels_of
from benchtrail.web.views import View
from benchtrail.web.views.history import SORTS, last_change

# Both are inlined: the file needs that, and the page then has no route that is not a view.
_STYLE, _SCRIPT = ((Path(__file__).parent / "static" / name).read_text("utf-8") for name in ("page.css", "page.js"))


# Where one column holds several metrics, these are the units that tell them apart.
_SHORT_UNITS = {
    "total_tokens_per_s": "total tok/s",
    "generation_tokens_per_s": "decode tok/s",
    **{f"{family}_mean_ms": "ms mean" for family in ("ttft", "tpot", "latency")},
}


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
    return f"{name}: {meaning}" + (f", in {unit}" if unit else "") + (f"; {better} is better" if better else "")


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
            "figure": lambda value: "\u2013" if value is None else figure(value),
            "percent": lambda size: percent(size).replace("-", "\u2212"),
            "when": _when,
            "count": "{:,}".format,
            "help": _help,
            "unit": lambda name: _metric(name).unit,
            "short_unit": lambda name: _SHORT_UNITS.get(name) or _metric(name).unit,
            "meaning": lambda name: _metric(name).meaning,
            "series_id": lambda thing: series_id(thing.benchmark, thing.dimensions),
            "headlines": headlines,
            "labels": labels_of,
            "describe": decisions.describe,
            "last_change": last_change,
            "sparkline": charts.sparkline,
            "workload": workload_title,
        }
        self._templates.globals |= {"VERDICTS": VERDICTS, "SORTS": SORTS, "FORMATS": FORMATS, "CHART": charts}
        self._templates.globals |= {"TUNING_MERGE": TUNING_MERGE}

    def document(self, site: Site, views: Iterable[tuple[str, View]], **facts: Any) -> str:
        """Render views, each under its anchor. `facts` are those of document.html, and reach the views too."""
        shared = {"site": site, "index": None, "notice": None, "updating": False, "scope": None} | facts
        sections = [
            (anchor, view, Markup(self._templates.get_template(f"{view.template}.html").render(shared | view.facts)))
            for anchor, view in views
        ]
        assets = {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "policy": Markup(POLICY)}
        return self._templates.get_template("document.html").render(shared | assets, sections=sections)
