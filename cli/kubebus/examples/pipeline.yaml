# A pipeline that takes two applications through two stages, with everything that it refers to.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v2.edp.epam.com/v1
kind: GitServer
metadata:
  name: forge
  namespace: shop
spec:
  gitHost: forge.example.com
  gitUser: git
  sshPort: 22
  httpsPort: 443
  nameSshKeySecret: forge-key
---
apiVersion: v2.edp.epam.com/v1
kind: Codebase
metadata:
  name: cart
  namespace: shop
spec:
  gitServer: forge
  gitUrlPath: /shop/cart
  defaultBranch: main
  versioning:
    type: default
  # The upstream CRD requires the rest; the worker does not read it.
  type: application
  strategy: import
  emptyProject: false
  lang: python
  framework: fastapi
  buildTool: python
---
apiVersion: v2.edp.epam.com/v1
kind: CodebaseImageStream
metadata:
  name: cart-main
  namespace: shop
spec:
  codebase: cart
  imageName: registry.example.com/shop/cart
---
apiVersion: v2.edp.epam.com/v1
kind: Codebase
metadata:
  name: web
  namespace: shop
spec:
  gitServer: forge
  gitUrlPath: /shop/web
  defaultBranch: main
  versioning:
    type: edp
  # The upstream CRD requires the rest; the worker does not read it.
  type: application
  strategy: import
  emptyProject: false
  lang: python
  framework: fastapi
  buildTool: python
---
apiVersion: v2.edp.epam.com/v1
kind: CodebaseImageStream
metadata:
  name: web-main
  namespace: shop
spec:
  codebase: web
  imageName: registry.example.com/shop/web
---
apiVersion: v2.edp.epam.com/v1
kind: CDPipeline
metadata:
  name: store
  namespace: shop
spec:
  name: store
  deploymentType: container
  applications: [cart, web]
  inputDockerStreams: [cart-main, web-main]
---
apiVersion: v2.edp.epam.com/v1
kind: Stage
metadata:
  name: store-dev
  namespace: shop
spec:
  cdPipeline: store
  name: dev
  namespace: shop-store-dev
  order: 0
  description: The dev environment
  qualityGates:
    - qualityGateType: manual
      stepName: sign-off
---
apiVersion: v2.edp.epam.com/v1
kind: Stage
metadata:
  name: store-qa
  namespace: shop
spec:
  cdPipeline: store
  name: qa
  namespace: shop-store-qa
  order: 1
  description: The qa environment
  qualityGates:
    - qualityGateType: manual
      stepName: sign-off
