"""What stories of ten times the usual size cost, beside another revision. Memory is read from /proc, on Linux."""
