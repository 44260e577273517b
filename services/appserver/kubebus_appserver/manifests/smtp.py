"""GitLab takes its mail server from a Ruby initializer, and not from gitlab.yml."""

from kubebus_appserver.fields.integrations import Smtp
from kubebus_appserver.secrets.credentials import SMTP_PASSWORD, SMTP_USERNAME
from kubebus_runtime import Manifest

SMTP_FILE = "smtp_settings.rb"


def smtp_settings(smtp: Smtp) -> str:
    settings = {
        "address": _literal(smtp.address),
        "port": str(smtp.port),
        **({"domain": _literal(smtp.domain)} if smtp.domain else {}),
        # Both are always written, because STARTTLS is on by default and raises an exception together with TLS.
        "tls": str(smtp.security == "tls").lower(),
        # enable_starttls_auto would go on in plain text, password included, with a server that does not offer TLS.
        **({"enable_starttls": "true"} if smtp.security == "starttls" else {"enable_starttls_auto": "false"}),
        "openssl_verify_mode": "'peer'",
        "ca_file": "'/etc/ssl/certs/ca-certificates.crt'",
        "open_timeout": "30",
        "read_timeout": "60",
    }
    if smtp.authentication:
        settings["authentication"] = f":{smtp.authentication.method}"
        for name, path in (("user_name", SMTP_USERNAME), ("password", SMTP_PASSWORD)):
            settings[name] = f"File.read(\"/etc/gitlab/{path}\", encoding: 'UTF-8').strip"
    return (
        "Rails.application.config.action_mailer.delivery_method = :smtp\n"
        "ActionMailer::Base.delivery_method = :smtp\n"
        "ActionMailer::Base.smtp_settings = {\n"
        + "".join(f"  {name}: {value},\n" for name, value in settings.items())
        + "}\n"
    )


def as_digested(config_map: Manifest) -> Manifest:
    """The digests on running Pods spell STARTTLS in this way. Another spelling would roll them all on an upgrade."""
    if (text := config_map["data"].get(SMTP_FILE)) is None:
        return config_map
    text = text.replace("\n  enable_starttls: true,\n", "\n  enable_starttls_auto: true,\n")
    return config_map | {"data": config_map["data"] | {SMTP_FILE: text}}


def _literal(text: str) -> str:
    """In single quotes, where Ruby interpolates nothing."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
