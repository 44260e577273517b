#!/usr/bin/env bash
# Starts the Compose stack and checks it from end to end. It needs a Docker engine, and leaves the stack running.
set -euo pipefail
cd "$(dirname "$0")/.."

# answers URL TEXT: polls for a minute until the page holds the text.
answers() {
  for _ in $(seq 30); do
    [[ "$(curl --silent --globoff "$1")" == *"$2"* ]] && return
    sleep 2
  done
  echo "$1 never answered with $2" >&2
  return 1
}

docker compose build
docker compose up --detach --wait --wait-timeout 300

docker compose exec -T helm-template helm version
docker compose exec -T helm-template kubectl version --client
docker compose exec -T k3s kubectl --kubeconfig=/output/kubeconfig \
  wait --for=condition=Ready --namespace shop cdpipeline/store --timeout 60s
answers 'http://127.0.0.1:9090/api/v1/query?query=sum(up{job="kubebus"})' '"5"'
if [[ "$(docker compose config --services)" == *grafana* ]]; then
  for dashboard in overview worker sync; do
    answers "http://127.0.0.1:3000/api/dashboards/uid/kubebus-$dashboard" '"panels"'
  done
else
  echo "An override leaves Grafana out, so the dashboards were not checked."
fi
