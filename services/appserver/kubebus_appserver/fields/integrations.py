"""What connects GitLab to the rest of a company: mail, sign-in, proxies and private CAs."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kubebus_appserver.fields.common import Port, SecretKey, SecretName
from kubebus_runtime import DnsName, Model, matching


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must have no line break or control character")
    return text


def _address_or_range(text: str) -> str:
    # Rails would drop an entry that it cannot read, and say nothing.
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError("must be an IP address or a CIDR range, such as 10.0.0.0/8") from None
    return text


Line = Annotated[str, Field(max_length=4096), AfterValidator(_printable)]
Filled = Annotated[Line, Field(min_length=1)]
Proxy = Annotated[str, AfterValidator(_address_or_range)]
ServerId = Annotated[str, matching(r"[a-z][a-z0-9_]{0,62}", "lower-case letters, digits and underscores, such as main")]


class SmtpAuthentication(Model):
    method: Literal["plain", "login", "cram_md5"] = "plain"
    basic: SecretName
    """A Secret with the keys username and password."""


class Smtp(Model):
    address: Filled
    port: Port = 587
    domain: Filled | None = None
    """The name to greet the server with."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    authentication: SmtpAuthentication | None = None


class Email(Model):
    sender: Filled | None = Field(None, alias="from")
    """The default is gitlab@<host>."""
    reply_to: Filled | None = None
    """The default is noreply@<host>."""
    display_name: Filled = "GitLab"
    subject_suffix: Line = ""


class ProviderRef(SecretName):
    key: SecretKey = "provider"
    """Its value is the provider as a YAML map: name, label, args."""


class OmniAuth(Model):
    """Besides `providers`, each field is gitlab.yml's of the same name."""

    providers: tuple[ProviderRef, ...] = ()
    allow_single_sign_on: bool | tuple[Filled, ...] = ("saml",)
    block_auto_created_users: bool = True
    auto_link_user: bool | tuple[Filled, ...] | None = None
    auto_link_ldap_user: bool | None = None
    auto_link_saml_user: bool | None = None
    auto_sign_in_with_provider: Filled | None = None
    sync_profile_from_provider: bool | tuple[Filled, ...] | None = None
    sync_profile_attributes: bool | tuple[Filled, ...] = ("email",)
    external_providers: tuple[Filled, ...] | None = None
    allow_bypass_two_factor: bool | tuple[Filled, ...] | None = None


class PasswordRef(SecretName):
    key: SecretKey = "password"


class LdapServer(Model):
    label: Line | None = None
    host: Filled
    port: Port | None = None
    uid: Filled | None = None
    base: Line | None = None
    encryption: Literal["plain", "start_tls", "simple_tls"] | None = None
    bind_dn: Line | None = None
    user_filter: Line | None = None
    password: PasswordRef | None = None


class Ldap(Model):
    servers: Annotated[dict[ServerId, LdapServer], Field(min_length=1)]
    """By id, which is usually main."""
    prevent_sign_in: bool = False


class CertificateRef(Model):
    name: DnsName
    key: SecretKey = "ca.crt"


class AuthorityRef(Model):
    secret: CertificateRef | None = None
    config_map: CertificateRef | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.secret is None) == (self.config_map is None):
            raise ValueError("must have either secret or configMap")
        return self


class Certificates(Model):
    authorities: tuple[AuthorityRef, ...] = ()
    """Private CAs for every Pod to trust, with one PEM certificate in each key."""
