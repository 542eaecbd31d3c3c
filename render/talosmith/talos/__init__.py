"""Internal. Pure: all that talosmith knows of Talos. Nothing outside this package tests a Talos version."""
