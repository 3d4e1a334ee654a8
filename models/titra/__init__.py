"""The path from a patient's records to a decision, shared by training and serving."""
