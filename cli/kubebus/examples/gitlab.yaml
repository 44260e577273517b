# GitLab's application server, and the four Secrets that it is told about.
# PostgreSQL, Redis, Gitaly and the object store are not part of this file.
apiVersion: v1
kind: Namespace
metadata:
  name: code
---
apiVersion: v1
kind: Secret
metadata:
  name: database-login
  namespace: code
stringData:
  username: rails_app
  password: change-me-database
---
apiVersion: v1
kind: Secret
metadata:
  name: cache-login
  namespace: code
stringData:
  password: change-me-cache
---
apiVersion: v1
kind: Secret
metadata:
  name: gitaly-login
  namespace: code
stringData:
  token: change-me-gitaly
---
apiVersion: v1
kind: Secret
metadata:
  name: storage-login
  namespace: code
stringData:
  id: change-me-storage-id
  secret: change-me-storage-secret
---
apiVersion: gitlab.com/v2alpha1
kind: GitLab
metadata:
  name: forge
  namespace: code
spec:
  version: 16.11.2
  externalUrl: https://code.example.com
  tls:
    certificate:
      name: code-example-com
  postgresql:
    provider:
      service: {name: database}
    authentication:
      basic: {name: database-login}
  redis:
    provider:
      service: {name: cache}
    authentication:
      basic: {name: cache-login}
  repository:
    provider:
      service: {name: gitaly}
    authentication:
      token: {name: gitaly-login}
  appServer:
    podTemplate:
      spec:
        securityContext:
          fsGroupChangePolicy: OnRootMismatch
        containers:
          - name: webservice
            resources:
              limits: {memory: 4Gi}
  appConfig:
    objectStore:
      provider:
        aws:
          accessKeyId: {name: storage-login, key: id}
          accessKeySecret: {name: storage-login, key: secret}
          region: on-premises
          endpoint: http://storage.code.svc:9000
      destinations:
        artifacts: {bucketName: forge-artifacts}
        uploads: {bucketName: forge-uploads}
        lfs: {bucketName: forge-lfs}
        packages: {bucketName: forge-packages}
        externalDiffs: {bucketName: forge-other/diffs}
        dependencyProxy: {bucketName: forge-other/dependency-proxy}
        terraformStates: {bucketName: forge-terraform}
        ciSecureFiles: {bucketName: forge-secure-files}
