"""Keeps API keys and passwords out of records and messages.

Each pattern is bounded, or starts at the edge of a word and never steps back, so time is linear in the text.
"""

import re
from binascii import a2b_base64
from functools import cache, lru_cache

from benchtrail.model.record import Record

MASK = "***"
MAX_ERROR_LENGTH = 500

# Matched against a name's words, joined by `_`. In this field a token is mostly a piece of text.
_ISSUER = r"(?:hf|huggingface|hub|api|auth|access|refresh|session|github|gh|gitlab|wandb|ngc|openai|slack)"
# And a pass is mostly a step of a model or a compiler.
_ACCOUNT = (
    r"(?:db|database|sql|mysql|pg|postgres|redis|mongo|rabbitmq|smtp|e?mail|s?ftp|ssh|ldap|proxy|registry|docker"
    r"|git|s3|minio|admin|root|user|login|default)"
)
_SECRET_NAME = (
    r"(?:api|access|private)_?key|secret|passw(?:or)?d|passphrase|credential|authorization|web_?hook"
    rf"|(?:^|_)(?:{_ACCOUNT}_?pass|pw|creds|(?:github|gh|gitlab|git)_?pat)$"
    rf"|(?:^|_)(?:auth|bearer|cookie|pwd|{_ISSUER}_?(?:key|token)|(?:key|token)_{_ISSUER})(?:$|_)"
)
_ENDS_AS_SECRET = r"(?:^|_)(?:key|token)$"
_HARMLESS_END = (
    r"(?:^|_)(?:(?:per|first|next|last|inter|input|output|max|eos|bos|pad|unk|stop)_token"
    r"|per_[a-z]+_token|(?:cache|sort|routing|partition|group)_key)$"
)
_PASSWORD_VARIABLE = r"(?!.*(?:ABLE|SKIP|FORWARD|BACKWARD|FUSION|FIRST|SECOND|SINGLE|MULTI|PER)_)[A-Z0-9_]+_PASS"
# Under a name with one of these words, the value decides.
_DOUBTFUL_WORDS = {"key", "keys", "token", "tokens", "pass", "pat", "sig", "signature", "hmac", "jwt", "sas"}
# Twelve letters and digits in a row, with some of each: not a word, a number or a model's name.
_RANDOM = r"(?i)(?<![a-z0-9])(?=[a-z]*+[0-9])(?=[0-9]*+[a-z])[a-z0-9]{12}"

_NAME = (
    r"(?i)(?<![\w-])(?:(?P<assigned>api key(?: provided| given| used)?|[\w-]++)(?P<sign>\\?[\"']?\s*+[=:])\s*+"
    r"|(?P<flag>--[\w-]++)(?:[\"'],)?[ \t]++|bearer[ \t]++)"
)
_SCHEME = r"(?i)(?:(?:bearer|basic|token|digest|api-?key|key)[ \t]++)?"
_WORD = r"""(?:"[^"]*+"?|'[^']*+'?|(?:;[ ](?=\w{1,40}=)|[^\s,&]|[,&](?![\w-]{1,40}=|\s|$))++)"""
_VALUE = rf"\*\*\*(?!\w)|\[[^\]]*+\]?|\([^)]*+\)?|{_WORD}"
_ARGUMENT = rf"""(?!["']?--|(?:is|was|must|or|and|to|for|not)\s){_WORD}"""
_ARGUMENTS = rf"{_ARGUMENT}(?:,?[ \t]++{_ARGUMENT})*+"

_IN_PROSE = (
    r"(?i)\b((?:(?:key|token|secret|password|credential)s?(?: [a-z]{1,12}){0,3}(?::|[\"'],)?|login) b?[\"'`(]?)"
    r"([\w+=-]++)(?![/.]\w)"
)
_BASIC = r"(?i)\b(basic )([a-z0-9+/]{4,}+)=*+"

# Other schemes put a bucket or an image before `@`.
_URL_LOGIN = (
    r"(://)(?:[^/\s:@?]*+:(?!\d+/)(?:\S{1,200}?|[^/\s@]++)(?=@(?![^/\s@]{0,200}@)(?<!/@)(?!sha256:))"
    r"|(?:(?<=http://)|(?<=https://))[^/\s@?]++(?=@))"
)
_BARE_LOGIN = r"""(^|[\s="'])[\w.-]++:[^\s/@:"']++(?=@[a-z0-9-]++(?:\.[a-z]|\.\d++\.\d++\.\d|:\d{2,5}\b))"""
# Not `-u localhost:8001`, which is a server, nor `-u 1000:1000`.
_LOGIN_OPTION = (
    r"""(-(?<![\w-]-)(?:[sSfLkvi]{0,4}[uU]|-(?:proxy-)?user)(?:=|["'],)?[ \t]*+["']?)"""
    r"""(?:(?<=["'])[\w.@\\-]{1,200}+:(?!//|\d{1,5}\b)[^"'\n]*+|[\w.@\\-]{1,200}+:(?!//|\d{1,5}\b)\S*+)"""
)
_PASSWORD_OPTION = (
    r"""((?:(?:sshpass|(?:docker|podman|registry|oc)\W{1,4}login|mysql)\b[^\n;|&]{0,200}?[\s"']-p"""
    r"""|redis-cli\b[^\n;|&]{0,200}?[\s"']-a)(?:["'],)?[ \t]*+)""" + _ARGUMENT
)
_SIGNED_URL = r"""(?i)([?&](?:amp;)?(?:(?:[\w-]{0,20}signature|sig|hmac|jwt)=|code=(?=[\w%-]{16})))[^\s&"']++"""
# Whoever knows a webhook's path can post to it. urllib3 reports the path apart from its host.
_WEBHOOK = (
    r"(://(?:(?:[\w-]{1,63}\.)?(?:hooks|webhook|hc-ping)\.[\w.:-]++/|api\.telegram\.org/bot)"
    r"|(?:://[\w.:-]++|url: )(?:/[\w.-]{1,40}){0,4}?/(?:web)?hook(?:s|b2)?/"
    r"""|/services/(?=T[A-Z0-9]++/B[A-Z0-9]++/))[^\s"'<>()]++"""
)
_PRIVATE_KEY = r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?s:.+)"
_PREFIXED = (
    r"()\b(?:(?:nvapi-|gh[pousr]_|github_pat_|glpat-|xox[abps]-|xapp-|AIza|dckr_pat_|pypi-Ag|wandb_v1_|ya29\.|hvs\.)"
    r"[\w-]{16,}+|(?:hf|api_org|npm|gsk|[sr]k_live)_[A-Za-z0-9]{16,}+"
    r"|sk-(?=[\w-]{0,40}[A-Za-z0-9]{12})[\w-]{16,}+|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,200}+\.eyJ[\w.-]++)"
)
# Each with a sign that its matches hold. The first group is kept, and the rest is the secret.
_SHAPES = (
    ("PRIVATE KEY", _PRIVATE_KEY),
    ("@", _URL_LOGIN),
    (":", _LOGIN_OPTION),
    ("@", _BARE_LOGIN),
    (" ", _PASSWORD_OPTION),
    ("=", _SIGNED_URL),
    ("/", _WEBHOOK),
    ("", _PREFIXED),
)


@lru_cache(maxsize=4096)
def is_secret_key(key: str) -> bool:
    name = "_".join(_words(key))
    return bool(
        re.search(_SECRET_NAME, name)
        or (re.search(_ENDS_AS_SECRET, name) and not re.search(_HARMLESS_END, name))
        or re.fullmatch(_PASSWORD_VARIABLE, key)
    )


def is_secret_label(key: str, value: str) -> bool:
    """A key such as `token_ci` or `token_budget` leaves it open, and then the value decides."""
    return is_secret_key(key) or bool(_is_doubtful(key) and re.search(_RANDOM, value))


def redact(text: str) -> str:
    for sign, shape in _SHAPES:
        if sign in text:
            text = _compiled(shape).sub(_mask_after_group, text)
    text = _without_named_values(text)
    if " " in text:
        text = re.sub(_IN_PROSE, _mask_if_random, re.sub(_BASIC, _mask_basic_login, text))
    return text


def shorten(text: str, length: int) -> str:
    """Mask, and only then cut: half of a secret may no longer look like one."""
    return redact(text)[:length]


def without_secrets(record: Record) -> None:
    """Drop a record's secret labels and mask its other texts. Whatever is stored passes through here."""
    record.dimensions = dict(filter(None, map(_safe_label, record.dimensions.items())))
    record.context = dict(filter(None, map(_safe_label, record.context.items())))
    record.error = record.error and shorten(record.error, MAX_ERROR_LENGTH)


@lru_cache(maxsize=16384)
def _safe_label(label: tuple[str, str]) -> tuple[str, str] | None:
    return None if is_secret_label(*label) else (_safe_key(label[0]), redact(label[1]))


_safe_key = lru_cache(maxsize=4096)(redact)
_compiled = cache(re.compile)  # on first use: at import, it would slow the start of every command


def _mask_after_group(found: re.Match[str]) -> str:
    return found[1] + MASK


def _mask_if_random(found: re.Match[str]) -> str:
    return _mask_after_group(found) if re.search(_RANDOM, found[2]) else found[0]


def _mask_basic_login(found: re.Match[str]) -> str:
    """After the word `Basic`, a login is Base64 of `user:password`."""
    decoded = a2b_base64(found[2][: len(found[2]) // 4 * 4])
    return _mask_after_group(found) if re.fullmatch(rb"[ -9;-~]++:[ -~]++", decoded) else _mask_if_random(found)


@lru_cache(maxsize=4096)
def _is_doubtful(key: str) -> bool:
    return not _DOUBTFUL_WORDS.isdisjoint(_words(key))


def _words(name: str) -> list[str]:
    """`wandbKey`, `WANDB_KEY` and `--wandb-key` have the same words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def _without_named_values(text: str) -> str:
    pieces, done = [], 0
    for name in _compiled(_NAME).finditer(text):
        if name.start() >= done and (value := _secret_after(name)):
            pieces += [text[done : value.start()], MASK]
            done = value.end()
    return "".join(pieces) + text[done:]


def _secret_after(name: re.Match[str]) -> re.Match[str] | None:
    key = name["assigned"] or name["flag"] or "bearer"
    is_prose = key.lower() in ("key", "token") and name["sign"] == ":"  # as in `Unexpected key: lm_head.weight`
    ahead = name.string[name.end() : name.end() + 40].partition(" ")[0]
    if is_prose or key.endswith(("Error", "Exception")) or not is_secret_label(key, re.split("[,&/]", ahead)[0]):
        return None
    if name["flag"]:  # vLLM's --api-key takes several.
        return re.compile(_ARGUMENTS if "key" in key.lower() else _ARGUMENT).match(name.string, name.end())
    scheme = re.compile(_SCHEME).match(name.string, name.end()) or name
    return re.compile(_VALUE).match(name.string, scheme.end())
