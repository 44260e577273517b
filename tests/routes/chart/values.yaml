# On by default, so a worker that left the switch out would get a second owner for each host.
centralIngressEnabled: true
