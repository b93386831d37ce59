"""Rule sets, patterns, patches, and the one gate that commits them."""
