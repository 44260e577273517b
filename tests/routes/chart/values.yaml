# On by default, so a worker that left the switch out would get a second owner for each host.
centralIngressEnabled: true
# With same-names, the chart's routes have the worker's names. With other-names they do not.
form: same-names
# The name of a Gateway in the namespace infra. Without one, the chart makes Routes or Ingresses.
gateway: ""
# Holds the sync up.
broken: false
