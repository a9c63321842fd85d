"""Planning and running work units. The runner owns the device loop, the threads and the error policy."""
