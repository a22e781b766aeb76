"""Doubts about a record: evidence that may be misdated, misfiled or give an answer away."""
