"""What serves a host: an OpenShift Route, or an HTTPRoute or TLSRoute on a Gateway. "Route" in lower case is any."""
