"""Go `text/template`, as Argo CD, Sveltos and helm read it."""

from kubebus_templates.errors import TemplateError
from kubebus_templates.rendering import render, render_isolated
from kubebus_templates.request import Functions, TextMap

__all__ = ["Functions", "TemplateError", "TextMap", "render", "render_isolated"]
