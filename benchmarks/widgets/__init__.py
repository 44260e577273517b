"""One small job, written three times: a Widget in, a ConfigMap and a status out."""
