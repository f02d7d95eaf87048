"""Score methods and models, and keep what is fitted apart from what is scored.

An evaluation of a method passes through the modules in this order:

1. `configuration` merges a configuration file and the arguments into a method and a `Protocol`.
2. `describing` computes the method's inputs once and finds the copies among the shapes. It
   returns the record that `labelled_inputs` defines.
3. `protocol` draws a split for each repeat.
4. `method_scoring`, which drives steps 2 to 5, fits a model on each training part.
5. `split_scoring` scores each model on its test part. For retrieval it calls `query_scoring`,
   which ranks the gallery and applies the formulas in `metrics`.
6. `results` holds the scores and the conditions under which they were measured.

Other kinds of evaluation replace some of these steps:

- `regression` cross-validates the estimates of a number.
- `model_scoring` scores a stored model on the shapes that it has not learned.
- `zero_shot` classifies by the names of the classes.
- `method_comparison` scores the methods that `settings_grid` builds on the same splits, tests
  their differences with `significance`, and returns the record in `comparison_results`.
- `descriptor_scoring`, `distance_matrices` and `shrec_lists` score retrieval from files, without
  reading any shape. The last two also write those files.

`analysis` holds the statistics of `geojax.analyse`.
"""
