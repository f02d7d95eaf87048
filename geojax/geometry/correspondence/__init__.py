"""Dense maps between two surfaces that bend, with no training and no initial pose.

`sampled` prepares each surface. `coarse` finds a few candidate maps between some hundred samples.
`functional_maps` and `deformation` make a candidate dense, `dense` chooses among the candidates,
and `quality` says how far the result can be trusted. Lengths are on the surfaces at unit area.
"""
