apiVersion: v2
name: tenant-resources
description: A tenant chart whose Routes have the same names as the worker's.
version: 1.0.0
