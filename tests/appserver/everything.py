"""A GitLab with every component and integration turned on."""

import trustme

from kubebus_appserver import build_worker
from kubebus_appserver.objects import DEPLOYMENT, JOB
from kubebus_appserver.secrets import keys
from kubebus_runtime.testing import Harness
from tests.appserver.gitlabs import inputs


def certificate():
    return trustme.CA().cert_pem.bytes().decode()


EVERYTHING = {
    "sidekiq": {},
    "shell": {},
    "certificates": {"authorities": [{"secret": {"name": "company-ca"}}]},
    "appConfig": {
        "smtp": {"address": "mail.example.com", "authentication": {"basic": {"name": "mail-login"}}},
        "omniauth": {"providers": [{"name": "oidc"}]},
        "ldap": {"servers": {"main": {"host": "ldap.example.com", "password": {"name": "ldap-login"}}}},
    },
}
SECRETS = {
    "company-ca": {"ca.crt": certificate()},
    "mail-login": {"username": "gitlab", "password": "change-me-mail"},
    "oidc": {"provider": "name: openid_connect\nargs: {client_options: {secret: change-me-oidc}}\n"},
    "ldap-login": {"password": "change-me-ldap"},
    # With placeholders for these, Secret values would stay out of the digests.
    "forge-rails-secret": {"secrets.yml": keys.complete_rails_secrets("", True).replace(keys.PLACEHOLDER, "random")},
}


def harness(spec=None, secrets=None, *more):
    return Harness(build_worker(), *inputs(spec, SECRETS | (secrets or {})), *more, namespace="code")


def workloads(run):
    """By component. Of the Jobs, the newest is the one that is left."""
    found = run.list(DEPLOYMENT) + run.list(JOB)
    return {each["metadata"]["labels"]["app.kubernetes.io/component"]: each for each in found}
