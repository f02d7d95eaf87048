"""Methods: named recipes that join a descriptor, transforms, and a head or a ranking rule.

A `Method`, such as `fused` or `deepgm`, holds settings and nothing that is fitted. From those it
builds a `Pipeline` of parts out of `geojax.descriptors` and `geojax.learning`. `recipes` defines
the built-in methods, and `building.compose` makes a user's own. Fitting a method to shapes gives a
model, which is the subject of `geojax.methods.models`.
"""
