"""Flags, cost, forecasts, diagnosis and advice: pure functions over the model."""
