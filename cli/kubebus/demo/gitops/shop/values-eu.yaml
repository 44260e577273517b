archive: 20Gi
