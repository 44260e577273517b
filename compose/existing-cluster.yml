# Runs the services against a cluster that you already have, with no k3s, no stand-in CRDs and no examples:
#   export CLUSTER_KUBECONFIG=/path/to/kubeconfig CLUSTER_USER=$(id -u)
#   docker compose -f docker-compose.yml -f compose/existing-cluster.yml up
x-existing: &existing
  user: ${CLUSTER_USER:?set it to the id of a user who can read the kubeconfig}
  environment:
    KUBECONFIG: /etc/kubebus/kubeconfig
  volumes:
    - ${CLUSTER_KUBECONFIG:?set it to the absolute path of a self-contained kubeconfig}:/etc/kubebus/kubeconfig:ro

services:
  k3s:
    profiles: [unused]
  setup:
    <<: *existing
    command: [kubebus install --no-credentials]
    depends_on: !reset {}
  watcher: *existing
  applicationset: *existing
  routes: *existing
  helm-template: *existing
  appserver: *existing
  application: *existing
  webhook: *existing
