"""Probes of any label on snippets, in and out of domain."""
