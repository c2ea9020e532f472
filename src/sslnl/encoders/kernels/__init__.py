"""Faster modules for x86 CPUs."""
