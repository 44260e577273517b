# Wave 0: what the shop needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
  namespace: shop
data:
  GREETING: Welcome to the shop
---
apiVersion: v1
kind: Secret
metadata:
  name: payments
  namespace: shop
stringData:
  API_KEY: not-a-real-key
---
apiVersion: shop.example.com/v1
kind: Catalog
metadata:
  name: winter
  namespace: shop
spec:
  currency: EUR
  departments: [coats, boots]
---
# Wave 1. On a cluster with nodes, raise replicas: wave 2 then waits until they are available.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: shop
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  replicas: 0
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          ports: [{containerPort: 80}]
          envFrom:
            - configMapRef: {name: storefront}
            - secretRef: {name: payments}
          resources:
            limits: {cpu: 1000m, memory: 128Mi}
---
# Wave 2: open for traffic.
apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: shop
  annotations:
    argocd.argoproj.io/sync-wave: "2"
spec:
  selector: {app: storefront}
  ports: [{name: http, port: 80}]
