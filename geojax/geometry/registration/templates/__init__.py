"""Fitting a template to specimens that are alike and do not bend, such as bones or teeth.

`samples` turns each surface into oriented points. `poses` aligns a specimen with the template by
the ICP that `diff` uses, `displacement` then deforms the template smoothly onto it, and `fitting`
joins the two. `transfer` carries points of the template to the specimen. Lengths are shares of the
template's radius of gyration.
"""
