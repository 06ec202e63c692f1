"""Pure functions over text, which several services share."""
