"""`mentals compile` wrote these flows. Each runs in place of its prose, until that changes.

You may edit a function. To have it compiled again, delete it.
"""
# mentals flows, format 1
# ruff: noqa


#   Have scale multiply each of these numbers by {{times}}:
#
#   {{numbers}}
@made_from("d72aa5306a2a", written="a3e0724c")
def root():
    times = int(variables["times"])
    return [scale(int(line), times)[0] for line in variables["numbers"].splitlines()]


#   Answer with a list that holds the product.
@made_from("7ef7186ab3ed", written="ed97468d")
def scale():
    import json

    task = json.loads(input)
    return [task["number"] * task["by"]]
