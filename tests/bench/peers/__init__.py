"""What runs under the peers' own interpreters."""
