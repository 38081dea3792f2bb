"""Keeps API keys and passwords out of records and messages.

Each pattern is bounded, or starts at the edge of a word and never steps back, so time is linear in the text.
"""

import re
from functools import lru_cache

from benchtrail.model.record import Record

MASK = "***"

# Matched against a name's words, joined by `_`. In this field a token is mostly a piece of text.
_ISSUER = r"(?:hf|huggingface|hub|api|auth|access|refresh|session|github|gh|gitlab|wandb|ngc|openai|slack)"
_SECRET_NAME = (
    r"(?:api|access|private)_?key|secret|passw(?:or)?d|passphrase|credential|authorization"
    rf"|(?:^|_)(?:auth|bearer|cookie|pwd|{_ISSUER}_?(?:key|token)|(?:key|token)_{_ISSUER})(?:$|_)"
)
_ENDS_AS_SECRET = r"(?:^|_)(?:key|token)$"
_HARMLESS_END = (
    r"(?:^|_)(?:(?:per|first|next|last|inter|input|output|max|eos|bos|pad|unk|stop)_token"
    r"|per_[a-z]+_token|(?:cache|sort|routing|partition|group)_key)$"
)
# Twelve letters and digits in a row, with some of each: not a word, a number or a model's name.
_RANDOM = r"(?i)(?<![a-z0-9])(?=[a-z]*+[0-9])(?=[0-9]*+[a-z])[a-z0-9]{12}"

_NAME = (
    r"(?i)(?<![\w-])(?:(?P<assigned>api key(?: provided| given| used)?|[\w-]++)(?P<sign>\\?[\"']?\s*+[=:])\s*+"
    r"|(?P<flag>--[\w-]++)(?:[\"'],)?[ \t]++|bearer[ \t]++)"
)
_SCHEME = r"(?i)(?:(?:bearer|basic|token|digest|api-?key|key)[ \t]++)?"
_WORD = r"""(?:"[^"]*+"?|'[^']*+'?|(?:;[ ](?=\w{1,40}=)|[^\s,&]|[,&](?![\w-]{1,40}=|\s|$))++)"""
_VALUE = rf"\[[^\]]*+\]?|\([^)]*+\)?|{_WORD}"
_ARGUMENT = rf"""(?!["']?--|(?:is|was|must|or|and|to|for|not)\s){_WORD}"""
_ARGUMENTS = rf"{_ARGUMENT}(?:,?[ \t]++{_ARGUMENT})*+"

_IN_PROSE = r"(?i)\b((?:key|token|secret|password|credential)s?(?: [a-z]{1,12}){0,3}:? [\"'`(]?)([\w+=-]++)(?![/.]\w)"
# Other schemes put a bucket or an image before `@`.
_IN_URL = (
    r"(?i)(?<=://)(?:[^/\s:@?]*+:(?!\d+/)\S{1,200}?@(?![^/\s@]{0,200}@)(?<!/@)(?!sha256:)"
    r"|(?:(?<=http://)|(?<=https://))[^/\s@?]++@)"
)
_PREFIXED = (
    r"\b(?:(?:nvapi-|gh[pousr]_|github_pat_|glpat-|xox[abps]-|AIza)[\w-]{16,}+|hf_[A-Za-z0-9]{16,}+"
    r"|sk-(?=[\w-]{0,40}[A-Za-z0-9]{12})[\w-]{16,}+|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,200}+\.eyJ[\w.-]++)"
)


@lru_cache(maxsize=1024)
def is_secret_key(key: str) -> bool:
    name = "_".join(_words(key))
    return bool(
        re.search(_SECRET_NAME, name) or (re.search(_ENDS_AS_SECRET, name) and not re.search(_HARMLESS_END, name))
    )


def is_secret_label(key: str, value: str) -> bool:
    """A key such as `token_ci` or `token_budget` leaves it open, and then the value decides."""
    return is_secret_key(key) or bool(re.search(_RANDOM, value) and {"key", "keys", "token", "tokens"} & {*_words(key)})


def redact(text: str) -> str:
    text = re.sub(_PREFIXED, MASK, re.sub(_IN_URL, f"{MASK}@", text))
    text = _without_named_values(text)
    return re.sub(_IN_PROSE, lambda found: found[1] + MASK if re.search(_RANDOM, found[2]) else found[0], text)


def without_secrets(record: Record) -> None:
    """Mask every text of a record. Whatever is stored passes through here."""
    record.dimensions = {key: _redact_cached(text) for key, text in record.dimensions.items()}
    record.context = {key: _redact_cached(text) for key, text in record.context.items()}
    record.error = record.error and redact(record.error)


_redact_cached = lru_cache(maxsize=4096)(redact)


def _words(name: str) -> list[str]:
    """`wandbKey`, `WANDB_KEY` and `--wandb-key` have the same words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def _without_named_values(text: str) -> str:
    pieces, done = [], 0
    for name in re.finditer(_NAME, text):
        if name.start() >= done and (value := _secret_after(name)):
            pieces += [text[done : value.start()], MASK]
            done = value.end()
    return "".join(pieces) + text[done:]


def _secret_after(name: re.Match[str]) -> re.Match[str] | None:
    key = name["assigned"] or name["flag"] or "bearer"
    is_prose = key.lower() in ("key", "token") and name["sign"] == ":"  # as in `Unexpected key: lm_head.weight`
    if is_prose or key.endswith(("Error", "Exception")) or not is_secret_key(key):
        return None
    if name["flag"]:  # vLLM's --api-key takes several.
        return re.compile(_ARGUMENTS if "key" in key.lower() else _ARGUMENT).match(name.string, name.end())
    scheme = re.compile(_SCHEME).match(name.string, name.end()) or name
    return re.compile(_VALUE).match(name.string, scheme.end())
