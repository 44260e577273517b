"""GitLab takes its mail server from a Ruby initializer, and not from gitlab.yml."""

from kubebus_appserver.fields.integrations import Smtp
from kubebus_appserver.secrets.credentials import SMTP_PASSWORD, SMTP_USERNAME

SMTP_FILE = "smtp_settings.rb"


def smtp_settings(smtp: Smtp) -> str:
    settings = {
        "address": _literal(smtp.address),
        "port": str(smtp.port),
        **({"domain": _literal(smtp.domain)} if smtp.domain else {}),
        # Both are always written, because STARTTLS is on by default and raises an exception together with TLS.
        "tls": str(smtp.security == "tls").lower(),
        "enable_starttls_auto": str(smtp.security == "starttls").lower(),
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


def _literal(text: str) -> str:
    """In single quotes, where Ruby interpolates nothing."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
