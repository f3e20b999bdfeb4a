"""Signs people in by the access tokens of their OpenID Connect issuer."""
