"""Benchmarks and the soak. docs/performance.md has their method and figures."""
