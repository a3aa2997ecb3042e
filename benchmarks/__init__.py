"""halfseen and its peers on the same work in one run. Each module's `bench_*` functions are its cases."""
