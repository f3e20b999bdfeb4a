"""Which names are one asset, and what that asset is."""
