"""This package compares an agent's answers with the labels of a table."""
