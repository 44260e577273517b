apiVersion: v2
name: tenant-resources
description: A tenant chart in each of the forms that the worker hands over to.
version: 1.0.0
