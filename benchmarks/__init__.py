"""Speed and memory measurements. See docs/benchmarks.md."""
