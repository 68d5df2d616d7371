"""Baselines, the gate and the dashboard, as docs/measuring.md describes them."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]  # Of a checkout, or of a bundle.


class PerfError(Exception):
    """A failure whose message is all that the user needs."""
