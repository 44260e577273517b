"""Gets files: git repositories, charts, archives and OCI artifacts, with their logins and caches."""
