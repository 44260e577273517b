apiVersion: v2
name: tenant-resources
description: The chart that the example tenant's Application names.
version: 1.0.0
