"""Starts ready servers: containers, compose services, child processes and URLs."""
