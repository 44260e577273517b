# Written by `make generate`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kubebus
  namespace: kubebus-system
spec:
  groups:
  - name: kubebus
    rules:
    - alert: KubebusNoActiveWatcher
      expr: absent(kubebus_watcher_leader == 1)
      for: 3m
      labels:
        severity: critical
      annotations:
        summary: No watcher is active, so no change reaches a worker.
        description: 'Read /readyz or the log of a watcher, which names what it lacks: NATS, the API server or its Lease. If `kubebus status` shows an active watcher, Prometheus cannot scrape it; check the network policy. What is deployed stays as it is, and the next watcher catches up by itself.'
    - alert: KubebusWorkerAbsent
      expr: max by (worker) (kubebus_worker_replicas) == 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: The worker {{ $labels.worker }} has no replica.
        description: Look at its Pods for a crash, a bad setting or a refused NATS password; the last line of the log names it. Its queue keeps one message for each object until it is back. If you removed the worker on purpose, restart the watcher, which then forgets it.
    - alert: KubebusBusFull
      expr: max(kubebus_bus_full) == 1
      for: 2m
      labels:
        severity: critical
      annotations:
        summary: NATS is out of storage, so nothing is reconciled.
        description: 'The log and /readyz of a service name the limit: the server''s max_file_store, the account''s storage, or KUBEBUS_NATS_STORAGE. Raise it, or free some room. What is deployed stays as it is, and the services catch up by themselves.'
    - alert: KubebusStreamsUnderReplicated
      expr: max(kubebus_streams_under_replicated) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: Some streams have fewer copies than KUBEBUS_NATS_REPLICAS asks for.
        description: '`kubebus status` names them, with NATS''s reason. Check that every NATS Pod runs and has joined the cluster, and that the account has room for the copies. Until then, the loss of one more server can stop all work.'
    - alert: KubebusReplicaDown
      expr: up{job="kubebus"} == 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: A replica of {{ $labels.service }} does not answer scrapes.
        description: Describe the Pod. If it was killed for memory, raise its limit or lower KUBEBUS_CONCURRENCY. If it runs, label the namespace of Prometheus kubebus.dev/scrapes=true, so that the network policy lets it in.
    - alert: KubebusWatchDown
      expr: min by (kind) (kubebus_watch_up) == 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: The watcher cannot watch {{ $labels.kind }}.
        description: '`kubebus status` gives the API server''s answer. Install the kind''s CRD, or grant the watcher get, list and watch on it. Until then, a change to such an object takes effect only at a retry or at the next sweep.'
    - alert: KubebusQueueStuck
      expr: max by (worker) (kubebus_queue_oldest_seconds) > 300
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Work for {{ $labels.worker }} has waited more than five minutes.
        description: 'Every slot is busy. Open the worker''s dashboard: if passes are quick, add replicas or raise KUBEBUS_CONCURRENCY. If they are slow, the log''s `pass finished` lines show which objects take the time.'
    - alert: KubebusSlowToWrite
      expr: histogram_quantile(0.9, sum by (worker, le) (rate(kubebus_change_to_write_seconds_bucket[10m]))) > 60
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: One change in ten takes {{ $labels.worker }} more than a minute to write.
        description: Compare the time in a pass with the oldest wait, on the worker's dashboard. A long wait needs more replicas. A long pass points at the API server, or at charts that wait for their workloads. The time spans two machines, so a wrong clock shows here too.
    - alert: KubebusRootsFailing
      expr: sum by (worker, kind) (kubebus_roots{state="failed"}) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: Passes over {{ $labels.kind }} objects keep failing.
        description: '`kubebus status` lists the objects, and `kubebus explain KIND/NAME` gives the error. They are retried with backoff; once the cause is gone, `kubebus reconcile KIND/NAME` saves the wait.'
    - alert: KubebusRootsBlocked
      expr: sum by (worker, kind) (kubebus_roots{state=~"stalled|waiting"}) > 0
      for: 1h
      labels:
        severity: info
      annotations:
        summary: Some {{ $labels.kind }} objects have had a wrong or missing input for an hour.
        description: This is for the objects' owners. `kubebus explain KIND/NAME` names the input. What was deployed stays as it is, and work goes on as soon as the input is fixed.
    - alert: KubebusForbidden
      expr: sum by (service, verb, resource) (rate(kubebus_api_requests_total{code="403"}[10m])) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: '{{ $labels.service }} is refused {{ $labels.verb }} on {{ $labels.resource }}.'
        description: If a profile names this kind in templateResourceRefs, grant it with a ClusterRole labelled kubebus.dev/aggregate-to-templates=true. With rights limited to named namespaces, check that each has its RoleBindings. A quota or an admission policy also answers 403; the object's status has the server's words.
    - alert: KubebusApiErrors
      expr: sum by (service) (rate(kubebus_api_requests_total{code=~"0|429|5.."}[5m])) / sum by (service) (rate(kubebus_api_requests_total[5m])) > 0.1
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: More than a tenth of the API requests of {{ $labels.service }} fail.
        description: 'Split the requests by code. 0 is no answer, so check the network. 429 is the API server''s flow control: lower KUBEBUS_CONCURRENCY, or give kubebus a FlowSchema. 5xx is often an admission webhook that is down.'
    - alert: KubebusAppNotSynced
      expr: max by (name) (argocd_app_info{job=~"kubebus(-sync)?", autosync_enabled!="false", sync_status!="Synced"}) == 1
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The app {{ $labels.name }} has differed from its files for 15 minutes.
        description: Run `kubebus app get` for an Application. For an agent, run `kubebus diff` on the same files, and read its log. An object that has left the files needs pruning. A field that another controller keeps changing should be left out of the files.
    - alert: KubebusAppDegraded
      expr: max by (name) (argocd_app_info{job=~"kubebus(-sync)?", health_status="Degraded"}) == 1
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The app {{ $labels.name }} has been Degraded for 15 minutes.
        description: '`kubebus app get` names the objects at fault, and `kubebus tree` shows what is below one.'
    - alert: KubebusPromotionStuck
      expr: max by (namespace, pipeline, stage, promotion) (kubebus_promotion_info{phase!="AwaitingApproval"}) == 1
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: A Promotion to {{ $labels.stage }} of {{ $labels.pipeline }} has been under way for 10 minutes.
        description: '`kubebus pipeline status PIPELINE` says what it waits for: a project or a login, a workload that does not become healthy, or a gate''s Job. It fails when its time is up. `kubebus pipeline rollback` ends it at once.'
