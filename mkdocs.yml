# `make docs` builds the manual into site/. The pages are written for GitHub too; docs/hooks.py bridges the two.
site_name: kubebus
site_description: See what a change will do to your Kubernetes clusters, and ship it.
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /repository/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # they would come from Google
  icon: {logo: material/transit-connection-horizontal}
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
extra_css: [site.css]

plugins:
  - search: {separator: '[\s\-_.,:/=()\[\]]+'} # so that a part of a setting, a flag or a field is found

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # the same anchors as on GitHub

nav:
  - Start:
      - index.md
      - install.md
      - concepts.md
      - coverage.md
      - Tutorials:
          - reviewing.md
          - shipping.md
          - rolling.md
  - Guides:
      - Review and ship:
          - plan.md
          - delivery.md
          - Pipelines: applicationset.md
          - Applications: application.md
          - webhooks.md
          - notifications.md
          - plugins.md
          - Syncing without a worker: engine.md
      - Fleets:
          - Profiles: helm-template.md
          - profile-manifests.md
          - helm-releases.md
          - fleet.md
      - Tenants and GitLab:
          - Tenants and their routes: routes.md
          - GitLab: appserver.md
          - gitlab-components.md
      - Run kubebus:
          - deployment.md
          - local-stack.md
          - operations.md
          - security.md
          - backup.md
          - metrics.md
          - tracing.md
      - Extend it:
          - own-worker.md
  - Reference:
      - commands.md
      - settings.md
      - connecting.md
      - sources.md
      - templates.md
      - health.md
      - Changelog: repository/CHANGELOG.md
      - Resources:
          - Pipelines and Promotions: resources/applicationset.md
          - Profiles and clusters: resources/helm-template.md
          - Tenant: resources/routes.md
          - GitLab: resources/appserver.md
      - What is honoured:
          - application: inputs/application.md
          - applicationset: inputs/applicationset.md
          - helm-template: inputs/helm-template.md
          - routes: inputs/routes.md
          - appserver: inputs/appserver.md
  - Internals:
      - architecture.md
      - passes.md
      - bus.md
      - performance.md
      - contributing.md
