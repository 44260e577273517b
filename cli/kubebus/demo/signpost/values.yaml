cluster: unknown
