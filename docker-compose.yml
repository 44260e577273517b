# A trial of kubebus on a throwaway k3s: `docker compose up`, then open http://127.0.0.1:3000.
# For a cluster that you already have, see compose/existing-cluster.yml.
name: kubebus

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  <<: *locked-down
  image: kubebus:0.2.0
  pull_policy: never
  tmpfs: ["/tmp:exec,mode=1777"]

x-service: &service
  <<: *image
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  environment:
    KUBECONFIG: /var/lib/kubebus/kubeconfig
    KUBEBUS_HTTP_ADDRESS: ":8080"
    KUBEBUS_NATS_URL: nats://nats:4222
    KUBEBUS_NATS_USER: kubebus
    KUBEBUS_NATS_PASSWORD: ${KUBEBUS_NATS_PASSWORD:-only-for-a-trial}
  volumes:
    - kubeconfig:/var/lib/kubebus:ro
  depends_on:
    nats: {condition: service_healthy}
    setup: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8080'); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
    interval: 5s
    timeout: 5s
    start_period: 60s

services:
  # Its port is not published. For `kubebus status` and the like: docker compose exec watcher kubebus status
  nats:
    <<: *locked-down
    image: nats:2.15.1-alpine
    restart: unless-stopped
    command: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      SERVER_NAME: nats
      QUOTED_PASSWORD: "'${KUBEBUS_NATS_PASSWORD:-only-for-a-trial}'"
    volumes:
      - ./k8s/base/nats.conf:/etc/nats/nats.conf:ro
      - ./k8s/base/cluster.conf:/etc/nats/cluster.conf:ro
      - nats:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 30s

  # A control plane with no node: it needs no privileges, and Pods stay Pending.
  k3s:
    image: rancher/k3s:v1.34.3-k3s1
    restart: unless-stopped
    command:
      - server
      - --disable-agent
      - --disable=coredns,servicelb,traefik,local-storage,metrics-server
      - --disable-helm-controller
      - --disable-network-policy
      - --disable-cloud-controller
      - --flannel-backend=none
      - --egress-selector-mode=disabled
      - --tls-san=k3s
      - --write-kubeconfig=/output/kubeconfig
      - --write-kubeconfig-mode=644
    ports:
      - 127.0.0.1:6443:6443
    tmpfs: [/run]
    volumes:
      - k3s:/var/lib/rancher/k3s
      - k3s-output:/output
    healthcheck:
      test: [CMD, kubectl, --kubeconfig=/output/kubeconfig, get, --raw=/readyz]
      interval: 5s
      timeout: 10s
      start_period: 120s

  # Builds the image, points a kubeconfig at k3s by name, and installs the CRDs and the examples.
  setup:
    <<: *image
    build: .
    pull_policy: build
    entrypoint: [sh, -ec]
    command:
      - |
        sed 's|//127.0.0.1:6443|//k3s:6443|' /output/kubeconfig > /var/lib/kubebus/kubeconfig
        kubebus install --stand-ins --examples --no-credentials
    environment:
      KUBECONFIG: /var/lib/kubebus/kubeconfig
    volumes:
      - k3s-output:/output:ro
      - kubeconfig:/var/lib/kubebus
    depends_on:
      k3s: {condition: service_healthy}

  watcher:
    <<: *service
    command: [run, watcher]

  applicationset:
    <<: *service
    command: [run, applicationset]

  routes:
    <<: *service
    command: [run, routes]

  helm-template:
    <<: *service
    command: [run, helm-template]

  appserver:
    <<: *service
    command: [run, appserver]

  # It must never run beside a real Argo CD controller, so it starts only with `--profile application`.
  application:
    <<: *service
    command: [run, application]
    profiles: [application]

  # Takes git servers' push events for that worker: `--profile application --profile webhook`.
  webhook:
    <<: *service
    command: [run, webhook]
    profiles: [webhook]
    ports:
      - 127.0.0.1:8081:8081

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/alerts.yaml:/etc/kubebus/alerts.yaml:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 30s

  grafana:
    <<: *locked-down
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/kubebus/dashboards/overview.json
    ports:
      - 127.0.0.1:3000:3000
    tmpfs: [/tmp]
    volumes:
      - ./compose/grafana/datasources.yml:/etc/grafana/provisioning/datasources/kubebus.yml:ro
      - ./compose/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/kubebus.yml:ro
      - ./dashboards:/etc/kubebus/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 120s

volumes:
  nats:
  k3s:
  k3s-output:
  kubeconfig:
  prometheus:
  grafana:
