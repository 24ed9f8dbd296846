"""The compute-node agent. It starts without importing the server's dependencies."""
