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
    """How GitLab logs in."""
    basic: SecretName
    """A Secret with the keys username and password."""


class Smtp(Model):
    address: Filled
    """The mail server's host."""
    port: Port = 587
    """The mail server's port."""
    domain: Filled | None = None
    """The name to greet the server with."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """With starttls, a server that does not offer it gets no mail and no password."""
    authentication: SmtpAuthentication | None = None


class Email(Model):
    sender: Filled | None = Field(None, alias="from")
    """The default is gitlab@<host>."""
    reply_to: Filled | None = None
    """The default is noreply@<host>."""
    display_name: Filled = "GitLab"
    """The sender's name."""
    subject_suffix: Line = ""
    """Ends each mail's subject."""


class ProviderRef(SecretName):
    key: SecretKey = "provider"
    """Its value is the provider as a YAML map: name, label, args."""


class OmniAuth(Model):
    """Besides `providers`, each field is gitlab.yml's of the same name."""

    providers: tuple[ProviderRef, ...] = ()
    """Secrets that each hold one sign-in provider."""
    allow_single_sign_on: bool | tuple[Filled, ...] = ("saml",)
    """The providers whose users get an account at their first sign-in, or true for all."""
    block_auto_created_users: bool = True
    """Such an account is blocked until an administrator approves it."""
    auto_link_user: bool | tuple[Filled, ...] | None = None
    """The providers whose users are linked to the account with their address, or true for all."""
    auto_link_ldap_user: bool | None = None
    """Link a user to their LDAP entry."""
    auto_link_saml_user: bool | None = None
    """Link a SAML user to the account with their address."""
    auto_sign_in_with_provider: Filled | None = None
    """Skip the sign-in page, and go to this provider."""
    sync_profile_from_provider: bool | tuple[Filled, ...] | None = None
    """The providers that update a user's profile at each sign-in, or true for all."""
    sync_profile_attributes: bool | tuple[Filled, ...] = ("email",)
    """What they update, or true for everything."""
    external_providers: tuple[Filled, ...] | None = None
    """The providers whose users are external users."""
    allow_bypass_two_factor: bool | tuple[Filled, ...] | None = None
    """The providers whose users need no second factor, or true for all."""


class PasswordRef(SecretName):
    key: SecretKey = "password"
    """The key in that Secret."""


class LdapServer(Model):
    label: Line | None = None
    """The server's name on the sign-in page."""
    host: Filled
    """The server's host."""
    port: Port | None = None
    """The server's port."""
    uid: Filled | None = None
    """The attribute that holds the user name."""
    base: Line | None = None
    """Where the search for users starts."""
    encryption: Literal["plain", "start_tls", "simple_tls"] | None = None
    """The default is simple_tls on port 636, and otherwise start_tls. A server deployed with none stays plain."""
    bind_dn: Line | None = None
    """The user that GitLab binds as."""
    user_filter: Line | None = None
    """An LDAP filter that users must match."""
    password: PasswordRef | None = None
    """Where that user's password is."""


class Ldap(Model):
    servers: Annotated[dict[ServerId, LdapServer], Field(min_length=1)]
    """By id, which is usually main."""
    prevent_sign_in: bool = False
    """Do not offer LDAP on the sign-in page."""


class CertificateRef(Model):
    name: DnsName
    """The object's name, in the same namespace."""
    key: SecretKey = "ca.crt"
    """The key that holds the certificate."""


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
