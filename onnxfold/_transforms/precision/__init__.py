"""Conversion to float16.

`units` lists what can change its type. `hazards` finds what must stay float32, with the help of
`flow` and `sums`. `choice` places the Casts among the rest by `min_cut`, and `casting` rewrites,
with `masks` for the masks of Attention.
"""
