"""`make chaos`: all four workers, two replicas each, under faults while their inputs keep changing."""
