"""This package runs a batch on many machines, with Procrastinate over PostgreSQL."""
