"""Settings and users' own labels, as they go into a run's dimensions and context."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from benchtrail.model.labels import DIMENSIONS, is_context
from benchtrail.model.metrics import name_from_label
from benchtrail.model.redaction import is_secret_label

# Other spellings of the dimensions that all readers share.
DIMENSION_NAMES = {
    **{name: name for name in DIMENSIONS},
    **dict.fromkeys(("tensor_parallel_size", "tp_size"), "tp"),
    **dict.fromkeys(("pipeline_parallel_size", "pp_size"), "pp"),
    **dict.fromkeys(("data_parallel_size", "dp_size"), "dp"),
    **dict.fromkeys(("input_len", "random_input_len", "isl"), "input_length"),
    **dict.fromkeys(("output_len", "random_output_len", "osl"), "output_length"),
    **dict.fromkeys(("model_id", "model_name"), "model"),
    "max_concurrency": "concurrency",
    "num_gpus": "gpus",
    "dataset_name": "dataset",
}

_ANY_SETTING = r"(?s).{1,500}"
# Some keys name either a setting or content. For each, the values that are settings: `prompt=short`, `env=prod`.
_SETTING_IF = {
    r"(?:^|[_.])(?:prompts?|texts?|messages|headers?)$": r"(?a)[\w.+-]{1,32}",
    r"(?:^|[_.])(?:env|command|cmd|argv)$": r".{1,80}",
}
_FIGURE = r"(-?\d+(?:\.(\d+))?(?:e[+-]?\d+)?) ?(%|[mun]?s|[A-Za-z]+/s)?"
_MEASURED_WORDS = (
    r"(?:^|_)(?:mean|avg|average|median|std|stddev|p\d\d+|peak|measured|actual|observed|achieved|effective"
    r"|throughput|goodput|latency|elapsed|ttft|tpot|itl|e2el|hit_rate)(?:_|$)"
)
_LIMIT_WORDS = r"(?:^|_)(?:max|min|target|limit|slo|sla|timeout|budget|threshold)(?:_|$)"  # `ttft_slo_ms`
_SIZE_WORDS = r"(?:^|_)(?:len|length|size|tokens)$"  # `mean_input_tokens=550` asks for a length.
_WHOLE_NUMBERS = ("concurrency", "batch_size", "input_length", "output_length")
_DIGITS_OF_A_MEASUREMENT = 5  # Nobody sets 7.5123, and a measurement seldom comes out as 0.875.


def spell(value: Any) -> str:
    """One spelling for a setting, whether it came as 32 or 32.0; empty for none."""
    if type(value) is float:
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value).lower() if type(value) is bool else str(value).strip()


@lru_cache(maxsize=4096)
def spell_cell(text: str) -> str:
    """Spell a setting that was printed, as `spell` would have spelt its value."""
    if re.fullmatch(r"-?\d+\.\d+(E[+-]\d+)?", text):
        return spell(float(text))
    return {"none": "", "not set": "", "true": "true", "false": "false"}.get(text.lower(), spell(text))


def settings(source: dict[str, Any], names: dict[str, str]) -> dict[str, str]:
    """Copy by allow-list: `names` maps the producer's keys to ours."""
    return {name: text for key, name in names.items() if (text := spell(source.get(key)))}


def labels_in(caption: str) -> list[tuple[str, str]]:
    """Read the lines that hold nothing but pairs, such as `chunk:4096,graphs:True` or `# tp=2 run=3`."""
    pair = r"([A-Za-z][\w.-]*)[:=]([^\s,;]+)"
    lines = (line.strip("#=- \t") for line in caption.splitlines())
    pairs = [re.findall(pair, line) for line in lines if not re.sub(pair, "", line).strip(",; \t")]
    return [(key, spell_cell(value)) for line in pairs for key, value in line]


def add_labels(
    labels: Iterable[tuple[str, Any]],
    dimensions: dict[str, str],
    context: dict[str, str],
    metrics: dict[str, float] | None = None,
) -> None:
    """Add fields that we do not know. None displaces what the producer stated.

    One that looks like a measurement would make each run a series of its own: it joins `metrics`, or is left out.
    """
    for key, value in labels:
        name, allowed = _name_and_values(key)
        text = "" if isinstance(value, dict) else spell(value)
        if not name or not re.fullmatch(allowed, text) or is_secret_label(key, text):
            continue
        target = context if is_context(name, text) else dimensions
        if target is not context and (figure := as_measurement(name, text)):
            if metrics is not None:
                metrics.setdefault(*figure)
        elif target.setdefault(name, text) != text:
            target[f"{name}_label"] = text


@lru_cache(maxsize=4096)
def as_measurement(key: str, text: str) -> tuple[str, float] | None:
    """Return a name and a figure, if a field's key or value is of the kind that is measured and not set."""
    figure = re.fullmatch(_FIGURE, text)
    if not figure or text in ("0", "1"):  # `low_latency=1` is a switch.
        return None
    number, decimals, unit = figure[1], (figure[2] or "").rstrip("0"), figure[3] or ""
    if key in DIMENSIONS:
        is_measured = bool(decimals) and key in _WHOLE_NUMBERS
    else:
        plain = name_from_label(key)
        is_set = re.search(_LIMIT_WORDS, plain) or (not decimals and re.search(_SIZE_WORDS, plain))
        digits = len(number.partition("e")[0].replace(".", "").strip("-0")) if decimals else 0
        is_measured = digits >= _DIGITS_OF_A_MEASUREMENT or bool(re.search(_MEASURED_WORDS, plain) and not is_set)
    return (name_from_label(f"{key} {unit}"), float(number)) if is_measured else None


@lru_cache(maxsize=1024)
def _name_and_values(key: str) -> tuple[str, str]:
    """Return a label's name, and a pattern of the values that may be kept."""
    plain = key.strip().lower().replace("-", "_")
    allowed = next((values for keys, values in _SETTING_IF.items() if re.search(keys, plain)), _ANY_SETTING)
    name = "name_label" if plain == "name" else DIMENSION_NAMES.get(plain, key.strip())  # `name` is the file's.
    return name, allowed
