"""What a worker's author uses: models, the reader, and the outcomes that a worker returns."""
