"""One module per feature, each with a `feature`. The module's name is the one that `enable` and `disable` take."""
