"""Studies of how fast the product runs, and of what that speed costs in fidelity."""
