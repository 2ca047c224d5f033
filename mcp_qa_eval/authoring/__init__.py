"""Has an agent write proofs, questions and descriptions. It proposes, and code decides."""
