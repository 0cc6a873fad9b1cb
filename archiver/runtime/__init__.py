"""Small helpers for what any program needs: the clock, durable files, worker pools and progress."""
