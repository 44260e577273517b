"""URLs as they may be shown."""

import re

# A login ends at the last `@` before the path. A password with a bare `/` makes an invalid URL, which is the very case
# that gets quoted in an error, so that is a login too unless what follows the colon is a port.
_LOGIN = re.compile(r"(?P<scheme>\w+)://(?P<login>[^/]*|[^/@:\[]*:(?!\d+/)[^@]*)@")
_BARE_LOGIN = re.compile(r"^[^\s/@:]+:[^\s/]*@(?!sha\d+:)")  # an OCI repository has no scheme; a digest is no host


def without_login(url: str) -> str:
    """Without the password, and without the user name, which is often a token. SSH's `git@` stays."""

    def shown(match: re.Match[str]) -> str:
        user = f"{match['login'].partition(':')[0]}@" if match["scheme"].lower() == "ssh" else ""
        return f"{match['scheme']}://{user}"

    return _BARE_LOGIN.sub("", _LOGIN.sub(shown, url, count=1))
