"""Writes questions, proofs and descriptions. An agent may propose them, and code decides."""
