# make image push deploy IMAGE=registry.example.com/kubebus:VERSION
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
DOCKER ?= docker
KUBECTL ?= kubectl
# Any kustomization that builds on k8s/base.
OVERLAY ?= k8s
# The workers whose CRDs are installed, as a,b. Empty means all.
WORKERS ?=
# The kubeconfig's context. Empty means the current one.
CONTEXT ?=
# Where test-containers looks for base images. For those that it lacks, or with `none`, stand-ins are built.
REGISTRY ?= none

.PHONY: check-tag wheel image push deploy generate test-package test-containers
.NOTPARALLEL:

NEED_IMAGE = $(if $(IMAGE),,$(error name an image that the cluster can pull: make $@ IMAGE=registry.example.com/kubebus:$(VERSION)))
IN_CONTEXT = $(if $(CONTEXT),--context '$(CONTEXT)')

# make check-tag TAG=v1.2.3. The shell reads TAG from the environment, because a tag's name may hold quotes.
check-tag:
	@test "$$TAG" = v$(VERSION) || { echo "error: the tag '$$TAG' is not v$(VERSION), the version in pyproject.toml" >&2; exit 1; }
	@grep -qxF '## $(VERSION)' CHANGELOG.md || { echo "error: CHANGELOG.md has no heading '## $(VERSION)'" >&2; exit 1; }

wheel: | $(BIN)/uv
	$(BIN)/uv build --python $(BIN)/python --out-dir dist

image:
	$(DOCKER) build --tag '$(or $(IMAGE),kubebus:$(VERSION))' --label org.opencontainers.image.version=$(VERSION) .

push:
	$(NEED_IMAGE)
	$(DOCKER) push '$(IMAGE)'

# The manifests are built first, so a fault in them leaves the cluster untouched.
deploy: install
	$(NEED_IMAGE)
	$(BIN)/python -m k8s.with_image '$(OVERLAY)' '$(IMAGE)' dist/deploy
	$(KUBECTL) kustomize dist/deploy --output dist/manifests.yaml
	$(BIN)/kubebus install $(IN_CONTEXT) $(if $(WORKERS),--only '$(WORKERS)')
	$(KUBECTL) apply $(IN_CONTEXT) --filename dist/manifests.yaml

generate: install
	$(BIN)/python -m dashboards.generate
	$(BIN)/python -m k8s.generate
	$(BIN)/python -m k8s.rights
	$(BIN)/python -m docs.generate

# Installs from a wheel and from a git URL, and runs the demo and a plan with each.
test-package: install
	$(BIN)/pytest tests/deploy/clean_installations.py $(PYTEST_ARGS)

# The image, under Docker Compose and in Pods. It needs root on Debian, and keeps to namespaces of its own.
test-containers: install
	REGISTRY='$(REGISTRY)' $(BIN)/python -m tests.containers $(PYTEST_ARGS)
