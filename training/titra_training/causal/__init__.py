"""Models of risk, prescribing and treatment effect, and the doubly robust gain built on them."""
