"""How graphs change: rules propose patches, and the gate commits those that are sound and legal."""
