"""The benchmark. `make bench` runs it; docs/performance.md gives its method."""
