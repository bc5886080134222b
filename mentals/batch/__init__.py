"""This package runs one agent over many inputs, on one machine or through a queue."""
