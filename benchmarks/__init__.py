"""`make bench`. Each module in `suites` has `run(bench)`, which returns its figures by name."""
