"""The rules of blame. Each takes the evidence, and gives a cause or nothing."""
