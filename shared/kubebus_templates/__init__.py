"""Go `text/template`, as Argo CD, Sveltos and helm read it."""

from kubebus_templates.rendering import TemplateError, render

__all__ = ["TemplateError", "render"]
