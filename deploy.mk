# make image push deploy IMAGE=registry.example.com/kubebus:0.1.0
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

.PHONY: image push deploy generate test-package test-containers
.NOTPARALLEL:

NEED_IMAGE = $(if $(IMAGE),,$(error name an image that the cluster can pull: make $@ IMAGE=registry.example.com/kubebus:0.1.0))
IN_CONTEXT = $(if $(CONTEXT),--context '$(CONTEXT)')

image:
	$(DOCKER) build --tag '$(or $(IMAGE),kubebus:0.1.0)' .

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

# Three clean installations, two of which run the whole demo.
test-package: install
	$(BIN)/pytest tests/deploy/clean_installations.py $(PYTEST_ARGS)

# The image, under Docker Compose and in Pods. It needs root on Debian, and keeps to namespaces of its own.
test-containers: install
	REGISTRY='$(REGISTRY)' $(BIN)/python -m tests.containers $(PYTEST_ARGS)
