"""An LDAP server that names no `encryption` gets TLS, where GitLab itself would send passwords in plain text."""

import json
import re

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import CONFIG_MAP
from kubebus_engine import dig
from kubebus_runtime import Reader

_LDAPS_PORT = 636


async def with_encryption(gitlab: GitLab, reader: Reader) -> GitLab:
    """A server that is deployed with none stays so. It may have no TLS, and then nobody could sign in."""
    ldap = gitlab.spec.app_config.ldap
    if not ldap or all(server.encryption for server in ldap.servers.values()):
        return gitlab
    deployed = dig(await reader.get(CONFIG_MAP, gitlab.name_of("rails")), "data", "gitlab.yml.erb", default="")
    servers = dict(ldap.servers)
    for name, server in ldap.servers.items():
        if not (server.encryption or _has_none(deployed, name)):
            encryption = "simple_tls" if server.port == _LDAPS_PORT else "start_tls"
            servers[name] = server.model_copy(update={"encryption": encryption})
    config = gitlab.spec.app_config.model_copy(update={"ldap": ldap.model_copy(update={"servers": servers})})
    return gitlab.model_copy(update={"spec": gitlab.spec.model_copy(update={"app_config": config})})


def _has_none(gitlab_yml: str, server: str) -> bool:
    """The file has ERB tags, so it cannot be parsed as YAML. Each value is on one line."""
    block = re.search(
        rf"^( +){re.escape(json.dumps(server))}:\n((?:\1 .*\n)+)", gitlab_yml.partition(" ldap:\n")[2], re.M
    )
    return block is not None and not re.search(r"^ +encryption:", block[2], re.M)
