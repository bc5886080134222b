"""The functions that a plan can call. The source of these modules is put before each plan.

They therefore use only what Monty has, and share one namespace. Every name in them starts with
`plan_` or `_plan_`, which a script cannot assign.
"""
