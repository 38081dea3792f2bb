"""Keeps API keys and passwords out of records and messages."""

import re
from functools import lru_cache

_SECRET_WORD = r"(?:api[-_ ]?key|access[-_]?key|private[-_]?key|secret|passw(?:or)?d|credential|authorization)"
_SECRET_KEY = (
    rf"(?i){_SECRET_WORD}|(?:hf|api|auth|access)token"
    r"|(?:^|[\W_])(?:(?:auth|bearer|cookie|pwd)(?:$|[\W_])|(?:key|token)$)"
)
_SECRET_TEXT = (
    rf"""(?i)((?:{_SECRET_WORD}\w*|[-_]token)["']?\s*[=:]\s*(?:bearer |basic )?"""
    rf"""|--[\w-]*(?:{_SECRET_WORD}|token)(?:["'],)?\s+"""
    r"""|\bbearer\s+|://[^/\s:@]*:(?=[^/\s]*@))(?:"[^"]*"|'[^']*'|[^\s,@]+)"""
    r"|\b(?:sk-|hf_|nvapi-|ghp_)[a-z0-9][a-z0-9_-]{15,}"
)


@lru_cache(maxsize=1024)
def is_secret_key(key: str) -> bool:
    return re.search(_SECRET_KEY, key) is not None


def redact(text: str) -> str:
    return re.sub(_SECRET_TEXT, lambda found: f"{found[1] or ''}***", text)
