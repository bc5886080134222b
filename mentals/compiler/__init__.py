"""The compiler has a model turn prose into flows, and keeps those that pass its checks."""
