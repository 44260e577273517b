"""The two functions that Argo CD adds for ApplicationSets."""

import re
from typing import Any

from kubebus_engine.core.objects import dns_name_from
from kubebus_templates.errors import SafeError


def _slugify(*arguments: Any) -> str:
    """`slugify [LENGTH [AT_WORD]] TEXT`. Whatever is not an ASCII letter or digit separates words."""
    *options, text = arguments
    length, at_word = options + [50, True][len(options) :]
    if not isinstance(text, str) or length < 1:
        raise SafeError("it takes text, and a length of at least 1")
    words = re.findall("[a-z0-9]+", dns_name_from(text)[: None if at_word else length])
    while at_word and len(words) > 1 and len("-".join(words)) > length:
        words.pop()
    return "-".join(words)[:length]


def _normalize(text: str) -> str:
    return dns_name_from(text)


ARGO_CD = {"normalize": _normalize, "slugify": _slugify}
