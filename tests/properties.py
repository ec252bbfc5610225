"""Hypothesis settings for properties whose every example takes a run of the optimiser."""

from hypothesis import HealthCheck, settings


def costly(examples):
    """So many examples, unless the profile is the thorough one."""
    count = examples if settings().derandomize else settings().max_examples
    return settings(max_examples=count, suppress_health_check=list(HealthCheck))
