"""The ways to attempt a question: a model's tool loop, a proof, or a script."""
