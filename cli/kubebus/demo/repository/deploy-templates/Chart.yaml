apiVersion: v2
name: service
description: The chart that each of the example pipeline's applications has in its repository.
version: 1.0.0
